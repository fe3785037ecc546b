/* A command line, with spaces between its words. It is read, and never run. */

#include "cli/args/command.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *text = fuzz_string(data, size);
    _cleanup_vector_ VECTOR(char *) words = {0};
    for (char *rest = text; rest;)
        VECTOR_PUSH(&words, strsep(&rest, " "));
    VECTOR_PUSH(&words, NULL);

    size_t n_words;
    const Command *command = command_find(words.items, &n_words);
    if (!command)
        return 0;
    _cleanup_(invocation_clear) Invocation invocation = {.command = command};
    Error error = {0};
    if (invocation_parse(&invocation, words.items + n_words, &error) < 0)
        assert(*error.message);
    else if (!flag_given(&invocation, "help"))
        assert(invocation.n_operands <= command->max_operands);
    return 0;
}
