/* What a check has found, collected so that the caller can report all of it, or pass it on. */
#ifndef NHKEX_OS_NOTES_H
#define NHKEX_OS_NOTES_H

#include "os/message.h"

/* In rising order of weight. */
enum note_kind {
    NOTE_INFO,
    NOTE_MINOR_FAULT, /* the rest can work in spite of it */
    NOTE_FAULT,
    NOTE_USAGE, /* a fault in the command line */
};

struct note {
    enum note_kind kind;
    char *text;
};

/* Start from all zeros. */
struct notes {
    struct note *list;
    size_t count;
    enum note_kind worst;
};

/* Always false, so that a failing function can return it. If memory is short the text is lost, but
 * `worst` still counts it. */
bool notes_add(struct notes *notes, enum note_kind kind, const char *format, ...) PRINTF_LIKE(3);
void notes_free(struct notes *notes);

/* Prints them all, and returns the exit status that they call for. */
int notes_report(const struct notes *notes);

/* If one is NOTE_FAULT or worse, prints the first such and exits. */
void notes_exit_on_fault(const struct notes *notes);

#endif
