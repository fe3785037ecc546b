#include "cli/results/value.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <strings.h>

static const char *skip_digits(const char *p) {
    while (isdigit((unsigned char)*p))
        p++;
    return p;
}

size_t json_number_length(const char *text) {
    const char *p = text + (*text == '-');
    if (!isdigit((unsigned char)*p))
        return 0;
    p = *p == '0' ? p + 1 : skip_digits(p);
    if (*p == '.' && isdigit((unsigned char)p[1]))
        p = skip_digits(p + 1);
    if (*p == 'e' || *p == 'E') {
        const char *exponent = p + 1 + (p[1] == '+' || p[1] == '-');
        p = isdigit((unsigned char)*exponent) ? skip_digits(exponent) : p;
    }
    return (size_t)(p - text);
}

bool text_is_exact_number(const char *text) {
    size_t size = json_number_length(text);
    if (size == 0 || text[size])
        return false;
    const char *exponent = strpbrk(text, "eE");
    if (exponent) /* a hash such as 12e4567 would overflow */
        return strlen(exponent) <= strlen("e-99") && labs(strtol(exponent + 1, NULL, 10)) <= 99;
    if (strchr(text, '.'))
        return text[size - 1] != '0' || text[size - 2] == '.';
    return size - (*text == '-') <= DBL_DIG;
}

long double value_number(Value value) {
    char *end;
    if (value.type == VALUE_NONE || strpbrk(value.text, "xX"))
        return NAN;
    long double number = strtold(value.text, &end);
    return end > value.text && !*end ? number : NAN;
}

bool value_is_blank(Value value) {
    return !*value.text || strcasecmp(value.text + (*value.text == '-'), "nan") == 0;
}
