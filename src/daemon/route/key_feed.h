/* The application at both ends of the service NH_KEY_SERVICE, which installs the link's key.
 *
 *     client                                  server
 *     writes the key, not yet in its place
 *                                -- END ->    writes it, puts it in place, runs the hook
 *                                <- END --
 *     puts it in place, runs the hook
 *
 * So a client that cannot store a key changes neither end. A server installs four keys at a time,
 * and each peer's one after another, newest last. */
#ifndef NHKEX_DAEMON_KEY_FEED_H
#define NHKEX_DAEMON_KEY_FEED_H

#include "daemon/route/link_state.h"

enum { MOST_INSTALLS = 4 };

enum key_result { KEY_INSTALLED, KEY_NOT_INSTALLED, KEY_ABANDONED /* its link ended first */ };

struct key_feed {
    struct list queue;
    unsigned installs; /* in progress */
    uint64_t installed, not_installed;
};

/* One peer's part. */
struct peer_feed {
    struct agreement *queued, *installing; /* either may be NULL */
    uint64_t serial, instance;             /* of the link whose key is in place */
    uint64_t stored_at;                    /* the Unix time of its file, or 0 */
    bool has_agreed;                       /* the last attempt succeeded */
    struct log_window window;
};

/* Looks at the files of an earlier run. It blocks, so call it before the workers start. */
void key_feed_find_keys(struct router *router);

/* As `attach` in struct stream_events. */
enum nh_abort_reason key_feed_attach(struct link *link, const struct nh_link *state,
                                     struct attachment *attachment);

#endif
