/* Prints the answers of daemons to `status`, as tables of 80 columns or as one JSON object. */
#ifndef NHKEX_DAEMON_STATUS_H
#define NHKEX_DAEMON_STATUS_H

#include "daemon/admin/control_wire.h"
#include "os/json.h"
#include "os/notes.h"

struct status_view {
    bool as_json;
    bool names_daemons; /* above each table */

    /* Private. */
    unsigned daemons;
    struct json json;
    struct notes waiting; /* for the end of the JSON */
};

/* False if memory is short. */
bool status_view_add(struct status_view *view, const char *daemon, const char *answer, size_t len);
void status_view_end(struct status_view *view);

#endif
