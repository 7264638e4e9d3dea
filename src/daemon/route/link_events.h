/* What a server and a client do alike when a stream reports, or when all links are affected. */
#ifndef NHKEX_DAEMON_LINK_EVENTS_H
#define NHKEX_DAEMON_LINK_EVENTS_H

#include "daemon/route/pool.h"

/* As in struct stream_events. */
void link_on_answered(void *owner);
void link_on_take_user(void *owner, const struct nh_link *state, struct application *app);
void link_on_started(void *owner, const struct nh_link *state, unsigned port);

/* Finds the service's target and takes a slot, or returns why it cannot. */
enum nh_abort_reason link_serve(struct link *link, const char *name, const struct nh_origin *origin,
                                struct application *app);

/* Reports the end, and puts an intact user back in the queue. Call pool_settle afterwards. */
void link_note_end(struct link *link, const struct nh_link *state, const struct stream_end *end);

/* The outcome and the words for an end. */
enum outcome link_describe_end(char *text, size_t size, const struct link *link,
                               const struct nh_link *state, const struct stream_end *end);

/* Evicts links until each class is within its room. */
void links_make_room(struct router *router);

/* Closes the links whose key is gone, or has lost the right to their service. */
void links_check_keys(struct router *router);

/* The first takes no new work. The second resets all streams and closes all links. */
void links_drain(struct router *router);
void links_stop(struct router *router);

#endif
