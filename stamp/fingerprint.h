/* A fingerprint: a digest of each thing that a run depends on or leaves, under a label that a
 * message can use, such as "its command" or "the input data.csv". It is a list of strings, each the
 * digest in hex followed by the label. */
#pragma once

#include "protocol/dict.h"
#include "stamp/digest.h"
#include "stamp/string-set.h"

void fingerprint_add(Buffer *fingerprint, const char *label, Digest digest);
bool fingerprint_has(const StringSet *fingerprint, const char *label, Digest digest);
/* Appends a text for each of the first few differences, such as "its command changed". */
void fingerprint_compare(StringList before, StringList after, Buffer *differences);
