#include "daemon/store/extras.h"

void extras_add(Extras *extras, uint64_t number, const Dict *dict) {
    Extra extra = {.number = number};
    must(dict_status(dict));
    dict_assign(&extra.dict, dict);
    must(dict_status(&extra.dict));
    VECTOR_PUSH(extras, extra);
}

Dict extras_find(const Extras *extras, uint64_t number) {
    for (size_t i = 0; i < extras->n; i++)
        if (extras->items[i].number == number)
            return extras->items[i].dict;
    return (Dict){0};
}

void extras_clear(Extras *extras) {
    for (size_t i = 0; i < extras->n; i++)
        dict_clear(&extras->items[i].dict);
    VECTOR_CLEAR(extras);
}
