/* Reads the answers of control.h. It prints those to `status` as tables, or as one
 * JSON object. An answer is a series of strings, and ends with an empty one. */
#ifndef NHKEX_DAEMON_STATUS_H
#define NHKEX_DAEMON_STATUS_H

#include "os/json.h"
#include "os/notes.h"

#include <string.h>

#define EACH_FIELD(field, first)                                                                   \
    for (const char *field = (first); /* NOLINT(bugprone-macro-parentheses) */                     \
         *(field); (field) += strlen(field) + 1)

/* The field's value if it has that name, or else NULL. */
const char *field_value(const char *field, const char *name);

struct status_view {
    bool as_json;
    bool names_daemons;       /* above each table */
    bool cuts;                /* names and addresses, so that a table has 80 columns */
    const char *required;     /* a peer's name, or NULL */
    unsigned online, offline; /* in how many daemons that peer is so */

    /* Private. */
    unsigned daemons;
    struct json json;
    struct notes waiting; /* for the end of the JSON */
};

/* False if memory is short. */
bool status_view_add(struct status_view *view, const char *daemon, const char *answer);
void status_view_end(struct status_view *view);

#endif
