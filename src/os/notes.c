#include "os/notes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

bool notes_add(struct notes *notes, enum note_kind kind, const char *format, ...)
{
    struct note *list = realloc(notes->list, (notes->count + 1) * sizeof *list);
    char *text;
    va_list args;

    if (kind > notes->worst)
        notes->worst = kind;
    if (!list)
        return false;
    notes->list = list;
    va_start(args, format);
    if (vasprintf(&text, format, args) >= 0)
        list[notes->count++] = (struct note){kind, text};
    va_end(args);
    return false;
}

void notes_free(struct notes *notes)
{
    for (size_t i = 0; i < notes->count; i++)
        free(notes->list[i].text);
    free(notes->list);
    *notes = (struct notes){0};
}

static int report_note(const struct note *note)
{
    return note->kind == NOTE_USAGE ? fail_usage("%s", note->text) : fail("%s", note->text);
}

int notes_report(const struct notes *notes)
{
    for (size_t i = 0; i < notes->count; i++)
        report_note(&notes->list[i]);
    if (notes->worst == NOTE_INFO)
        return STATUS_DONE;
    return notes->worst == NOTE_USAGE ? STATUS_USAGE : STATUS_FAILED;
}

void notes_exit_on_fault(const struct notes *notes)
{
    for (size_t i = 0; i < notes->count; i++)
        if (notes->list[i].kind >= NOTE_FAULT)
            exit(report_note(&notes->list[i]));
    if (notes->worst >= NOTE_FAULT)
        exit(fail("out of memory"));
}
