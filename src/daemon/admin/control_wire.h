/* What passes over the control socket. A request is one line. Its answer is a series of fields,
 * each NAME=VALUE and a zero byte, of which the last is `end`. A reader skips fields that it does
 * not know, so the command can be newer or older than the daemon.
 *
 *     status    for each peer: peer, online, address, standby, last_seen, open_streams,
 *               spare_links, bytes_sent, bytes_received;
 *               then waiting, for each address for users that it cannot listen on
 *     reload    any number of fault and note, and then keys */
#ifndef NHKEX_DAEMON_CONTROL_WIRE_H
#define NHKEX_DAEMON_CONTROL_WIRE_H

#include "os/message.h"

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define CONTROL_REQUEST_BYTES 64

enum control_request { CONTROL_INCOMPLETE, CONTROL_STATUS, CONTROL_RELOAD, CONTROL_UNKNOWN };

struct control_field {
    const char *name, *value;
    size_t name_len;
};

struct peer_status {
    const char *name;
    const char *address; /* NULL if it was never seen */
    const char *standby; /* the address of a second client under this name, or NULL */
    uint64_t online, last_seen, open_streams, spare_links, bytes_sent, bytes_received;
};

enum control_request control_parse_request(const char *bytes, size_t len);

void control_put(FILE *out, const char *name, const char *format, ...) PRINTF_LIKE(3);
void control_put_peer(FILE *out, const struct peer_status *peer);

/* Each reads on from `*at`, and is false if there is no more before `end`. The results point into
 * the answer. */
bool control_next_field(struct control_field *field, const char **at, const char *end);
bool control_next_peer(struct peer_status *peer, const char **at, const char *end);

bool control_field_is(const struct control_field *field, const char *name);

#endif
