/* hold-result ID: maps a result and prints "held"; once stdin ends, prints the result. */
#include <cgsched.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    cgsched_client *client = NULL;
    cgsched_result *result = NULL;
    const void *data = NULL;
    if (argc != 2 || cgsched_open(NULL, 0, &client) < 0)
        return 2;

    int failed = cgsched_fetch(client, strtoull(argv[1], NULL, 10), &result) < 0 ||
                 cgsched_result_map(result, &data) < 0;
    if (failed)
        fprintf(stderr, "%s\n", cgsched_error_message(client));
    else {
        puts("held");
        fflush(stdout);
        while (getchar() != EOF) {
        }
        fwrite(data, 1, cgsched_result_size(result), stdout);
    }
    cgsched_result_free(result);
    cgsched_close(client);
    return failed;
}
