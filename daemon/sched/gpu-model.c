#include "daemon/sched/gpu-model.h"

#include <ctype.h>

static bool is_word(char c) {
    return isalnum((unsigned char)c);
}

/* Whether the model spells whole words from the start of `text`, whatever the case and the marks
 * between words. So "a10" is no A100, and "rtx4090" is an "RTX 4090". */
static bool spells_words(const char *text, const char *model) {
    bool has_any = false;
    for (; *model; model++) {
        if (!is_word(*model))
            continue;
        while (*text && !is_word(*text))
            text++;
        if (tolower((unsigned char)*text++) != tolower((unsigned char)*model))
            return false;
        has_any = true;
    }
    return has_any && !is_word(*text);
}

/* A MIG instance's name begins with that of its card, which it must not pass for. */
static bool name_has(const char *name, const char *model) {
    const char *profile = name ? strstr(name, " MIG ") : NULL;
    for (const char *p = profile ?: name; p && *p; p++)
        if (is_word(*p) && (p == name || !is_word(p[-1])) && spells_words(p, model))
            return true;
    return false;
}

uint64_t gpus_not_of_model(const Machine *machine, const char *model) {
    uint64_t mask = 0;
    for (size_t i = 0; model && !streq(model, ANY_GPU_MODEL) && i < machine->n_gpus; i++) {
        const Gpu *gpu = &machine->gpus[i];
        mask |= (uint64_t)(!name_has(gpu->name, model) && !name_has(gpu->model, model)) << i;
    }
    return mask;
}

void gpus_list_models(const Machine *machine, Buffer *out) {
    const char *separator = "";
    for (size_t i = 0; i < machine->n_gpus; i++) {
        const char *name = machine->gpus[i].name;
        for (size_t k = 0; name && k < i; k++)
            name = streq_or_null(machine->gpus[k].name, name) ? NULL : name;
        if (name)
            buffer_printf(out, "%s%s", TAKE(separator, ", "), name);
    }
}
