/* What the files of the shell scanner share. It is a recursive descent over the script. A function
 * that is named after a construct starts after the characters that open it, and stops after those
 * that close it, or at the end of the script. */
#pragma once

#include "protocol/shell-scan.h"

#define WORD_ENDS " \t\n;&|()<>"

typedef struct Word {
    const char *start;
    size_t size;
} Word;

typedef struct HereDocument {
    const char *delimiter;
    bool quoted, strips_tabs;
} HereDocument;

/* The state that applies to all slots of a construct. The outer scope is restored at its end. */
typedef struct Scope {
    const char *end;
    const ShellContext *context; /* overrides that of quotes; or NULL */
    unsigned flags, level;
    size_t first_pending; /* earlier here-documents wait for a newline outside this scope */
} Scope;

typedef struct Scanner {
    const char *text, *p;
    bool bash;
    Scope scope;
    unsigned depth;
    const char *name_end;     /* the end of the latest $name */
    const char *unclear_from; /* slots from here on have an obstacle; or NULL */
    VECTOR(HereDocument) pending;
    ShellSlots *result;
    size_t next_slot;
} Scanner;

static inline bool at_end(const Scanner *s) {
    return s->p >= s->scope.end;
}

static inline bool at_one_of(const Scanner *s, const char *characters) {
    return !at_end(s) && *s->p && strchr(characters, *s->p);
}

static inline bool at_slot(const Scanner *s) {
    return !at_end(s) && *s->p == '\0';
}

static inline bool take(Scanner *s, const char *token) {
    const char *after = startswith(s->p, token);
    if (!after || after > s->scope.end)
        return false;
    s->p = after;
    return true;
}

/* Gives up on the quoting: slots from `from` on take only values that need no quotes. */
static inline void lose_track(Scanner *s, const char *from) {
    s->unclear_from = s->unclear_from && s->unclear_from < from ? s->unclear_from : from;
}

/* shell-scan.c */
void scan_commands(Scanner *s, bool until_parenthesis);

/* shell-scan-quotes.c */
/* For Scope.context. */
extern const ShellContext scan_in_arithmetic, scan_in_name;
/* Describes the slot that the scanner is at, and steps over it. */
ShellSlot *scan_slot(Scanner *s, ShellContext context, unsigned flags);
/* Scans one slot, one character, or the whole construct that the character opens. */
void scan_piece(Scanner *s, ShellContext context, unsigned flags);
/* Scans text in which only the characters of `closer` are special, and stops before the first. */
void scan_verbatim(Scanner *s, ShellContext context, const char *closer);
/* Scans up to the unmatched closing bracket, and gives all slots within the given context. */
void scan_bracketed(Scanner *s, const char brackets[2], const ShellContext *context);
void scan_arithmetic(Scanner *s);

/* shell-scan-here.c */
/* The word after <<. Its here-document is then pending until the end of the line. */
void scan_delimiter(Scanner *s);
void scan_here_document(Scanner *s, HereDocument document);
