#include "daemon/config/time-zone.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"

static char variable[256] = "TZ=";

/* The C library takes a zone only from the environment, and setenv() may free the array that
 * another thread is reading. So the environment is swapped for this copy, which is never freed. */
static char **environment_with_zone(void) {
    static char **copy;
    if (!copy) {
        size_t n = 0;
        while (environ[n])
            n++;
        copy = xcalloc(n + 2, sizeof(char *));
        copy[0] = variable;
        memcpy(copy + 1, environ, n * sizeof(char *));
    }
    return copy;
}

int64_t time_zone_offset(const char *zone, usec_t time) {
    const time_t seconds = (time_t)(time / USEC_PER_SEC);
    struct tm local = {0};
    snprintf(variable, sizeof(variable), "TZ=%s", zone ?: ":/etc/localtime");

    char **own = TAKE(environ, environment_with_zone());
    tzset();
    localtime_r(&seconds, &local);
    environ = own;
    tzset();
    return local.tm_gmtoff * (int64_t)USEC_PER_SEC;
}
