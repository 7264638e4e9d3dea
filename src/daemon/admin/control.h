/* The daemon's end of the control socket.
 *
 * A request is one line; `options N` is followed by N bytes, which are the words of a command line,
 * each with a zero byte. Its answer is a series of fields, each NAME=VALUE and a zero byte, of
 * which the last is `end`. A reader skips fields that it does not know, so the command can be newer
 * or older than the daemon.
 *
 *     status    for each peer: peer, online, address, standby, last_seen, open_streams,
 *               spare_links, bytes_sent, bytes_received, last_error, last_key;
 *               then waiting, for each address for users that it cannot listen on
 *     reload    any number of fault and note, and then keys
 *     options   likewise, but with no keys after a refusal */
#ifndef NHKEX_DAEMON_CONTROL_H
#define NHKEX_DAEMON_CONTROL_H

#include "daemon/route/entrance.h"

#include <sys/stat.h>

#define CONTROL_SESSIONS 4 /* at once, each on a thread; more wait in the kernel's queue */

struct control {
    struct listener listener;
    bool is_open;
    struct stat file;

    /* Set these before control_start. `reload` blocks, takes the words unless they are NULL, and
     * returns the number of keys in force. */
    const struct router *router;
    size_t (*reload)(struct control *control, char *words, size_t len, struct notes *notes);
};

/* All do nothing if `path` is NULL. */
bool control_open(struct control *control, const char *path, struct error *error);
bool control_start(struct control *control, struct error *error);
void control_close(const struct control *control);

/* From now on it answers only until a successor takes the path. */
void control_give_way(const struct control *control);

#endif
