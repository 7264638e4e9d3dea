/* What a server and a client do alike when a stream reports. */
#ifndef NHKEX_DAEMON_LINK_EVENTS_H
#define NHKEX_DAEMON_LINK_EVENTS_H

#include "daemon/route/router.h"

/* The cases of `attach` in struct stream_events. The first two take a slot. */
enum nh_abort_reason link_attach_peer(struct link *link, const struct nh_open_request *request,
                                      const struct nh_origin *origin,
                                      struct attachment *attachment);
enum nh_abort_reason link_attach_target(struct link *link, const char *service,
                                        const struct nh_origin *origin,
                                        struct attachment *attachment);
enum nh_abort_reason link_attach_user(struct link *link, struct attachment *attachment);

/* As in struct stream_events. After the second, settle the link's peer. */
void link_on_started(void *owner, const struct nh_link *state, unsigned port);
void link_on_ended(struct link *link, const struct nh_link *state, const struct stream_end *end);

/* The outcome and the words for an end that this side did not decide on. */
enum outcome link_describe_end(char *text, size_t size, const struct link *link,
                               const struct nh_link *state, const struct stream_end *end);

/* Evicts links until each class is within its room. `newcomer`, unless NULL, is a spare that has
 * just come unasked. */
void links_make_room(struct router *router, const struct link *newcomer);

#endif
