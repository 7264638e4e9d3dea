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

#include "daemon/route/link.h"

enum { MOST_INSTALLS = 4 };

/* Call it straight after the OPEN. False if memory is short. */
bool key_feed_attach(struct link *link, const struct nh_link *state, struct application *app);

#endif
