/* Finds out how a shell would read text that is inserted at given places of a script.
 *
 * Each such place is a slot, and is marked by a NUL in the script. The scanner follows the syntax
 * that POSIX shells and bash share. Where shells differ, it gives the slot an `obstacle` instead of
 * guessing. */
#pragma once

#include "base/alloc.h"
#include "base/buffer.h"

#define SHELL_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* The contexts from SHELL_ARITHMETIC on apply whatever quotes are around the slot. */
typedef enum ShellContext {
    SHELL_UNQUOTED,
    SHELL_SINGLE_QUOTES,
    SHELL_DOUBLE_QUOTES,
    SHELL_DOLLAR_QUOTES,  /* $'...' */
    SHELL_PARAMETER_WORD, /* ${name:-...} and the like */
    SHELL_HERE_DOCUMENT,
    SHELL_QUOTED_HERE_DOCUMENT,
    SHELL_COMMENT,
    SHELL_ARITHMETIC,
    SHELL_PARAMETER_NAME, /* or an array's subscript */
    SHELL_AFTER_DOLLAR,
    SHELL_DELIMITER, /* the word after << */
} ShellContext;

typedef enum ShellSlotFlags {
    SLOT_JOINS_PREVIOUS = 1 << 0,  /* it would lengthen the $name or escape sequence before it */
    SLOT_STARTS_COMMAND = 1 << 1,  /* its word could be a reserved word or an assignment */
    SLOT_IN_CONDITION = 1 << 2,    /* within [[ ]] */
    SLOT_IN_BRACKETS = 1 << 3,     /* its word has an unquoted { or [ before it */
    SLOT_BEFORE_REDIRECT = 1 << 4, /* digits would be the descriptor of a < or > */
    SLOT_AFTER_COLON = 1 << 5,     /* ${name:...}, where a minus sign changes the operator */
    SLOT_AFTER_BASE = 1 << 6,      /* 10#... */
    SLOT_IN_BACKQUOTES = 1 << 7,
    SLOT_LOSES_TABS = 1 << 8,           /* it starts a line of a <<- here-document */
    SLOT_BEFORE_TAB = 1 << 9,           /* and a tab follows it */
    SLOT_SHARES_LINE = 1 << 10,         /* its line of a here-document has other slots */
    SLOT_MAY_END = 1 << 11,             /* a value could make its line the delimiter */
    SLOT_IN_DELIMITER_PREFIX = 1 << 12, /* its line has begun with a part of the delimiter */
    SLOT_READ_AGAIN = 1 << 13,          /* its word is a script for eval, trap, ssh or sh -c */
    SLOT_IN_HERE_DOCUMENT = 1 << 14,    /* also within a substitution there */
} ShellSlotFlags;

typedef struct ShellSlot {
    size_t offset;
    ShellContext context;
    unsigned flags;
    unsigned level; /* how many command substitutions are around it */
    /* Why quotes and variables cannot be relied on here, such as "after a backslash"; or NULL. */
    const char *obstacle;
    /* If the slot's line of a here-document begins like the delimiter, the rest of the delimiter;
     * else NULL. */
    const char *ending;
    size_t ending_size; /* with SLOT_MAY_END, the bytes of `ending` that the slots would supply */
} ShellSlot;

typedef struct ShellSlots {
    VECTOR(ShellSlot) slots; /* one for each NUL, in order */
    VECTOR(char *) delimiters;
} ShellSlots;

/* Without `bash`, the shell may be any /bin/sh. */
void shell_scan(const Buffer *script, bool bash, ShellSlots *ret);
void shell_slots_clear(ShellSlots *slots);

/* Whether a program, by its name or path, is a shell, and whether the next word after `option`
 * is then a script: "bash" and "-ec". */
bool shell_takes_script(const char *program, size_t program_size, const char *option,
                        size_t option_size);
