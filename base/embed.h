/* Builds text files into a program. */
#pragma once

/* Defines `name` as the text of a file, by its path from the top of the source. The compiler does
 * not list that file among the object's prerequisites, so a file in mk/ must. */
#define EMBED_TEXT(name, path)                                                                     \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection");       \
    extern const char name[] __attribute__((visibility("hidden")))
