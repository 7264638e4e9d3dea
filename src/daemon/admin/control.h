/* The daemon's end of the control socket. Only the main thread calls these, without the lock. All
 * of them do nothing if there is no socket. */
#ifndef NHKEX_DAEMON_CONTROL_H
#define NHKEX_DAEMON_CONTROL_H

#include "daemon/admin/control_wire.h"
#include "daemon/net/listener.h"
#include "daemon/route/entrance.h"

#define CONTROL_SESSIONS 4 /* at once; more wait in the kernel's queue */

struct control_session {
    struct control *control;
    enum {
        SESSION_FREE,
        SESSION_READING,
        SESSION_QUEUED,
        SESSION_RELOADING,
        SESSION_WRITING
    } state;
    struct task task;
    struct endpoint endpoint;
    uint64_t deadline;
};

struct control {
    /* Set these two before control_start. */
    const struct router *router;
    const struct entrance *entrances;

    struct listener listener;
    void (*reload)(void *owner);
    void *owner;
    struct control_session sessions[CONTROL_SESSIONS];
};

/* `path` may be NULL. */
bool control_open(struct control *control, const char *path, struct error *error);
bool control_start(struct control *control, struct loop *loop, void (*reload)(void *owner),
                   void *owner, struct error *error);
void control_close(struct control *control);

/* A request is answered by the first reload that starts after it. */
void control_reload_started(struct control *control);
void control_reload_done(struct control *control, const struct notes *notes, size_t keys);

#endif
