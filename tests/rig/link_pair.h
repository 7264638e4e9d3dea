/* A client's and a server's link, joined by two buffers and a clock, for unit tests and fuzzing. */
#ifndef NHKEX_TESTS_LINK_PAIR_H
#define NHKEX_TESTS_LINK_PAIR_H

#include "channel/link.h"

#include <string.h>

enum { SIDE_BYTES = 1 << 18 };

struct side {
    struct nh_link link;
    struct nh_link_io io;
    struct nh_link_settings settings;
    struct nh_credential credential;
    bool busy;
    unsigned events[NH_EVENT_PING + 1]; /* how many of each */
    uint8_t wire[SIDE_BYTES];           /* sent, and not yet delivered */
    uint8_t plain[1 + SIDE_BYTES];
};

/* Leaves the buffers alone, which are large. */
static inline void side_init(struct side *side, const struct nh_credential *credential)
{
    memset(side, 0, offsetof(struct side, wire));
    side->io =
        (struct nh_link_io){.now = 1000000, .wire.data = side->wire, .plain.data = side->plain + 1};
    side->settings = (struct nh_link_settings){.terms = {NH_CHACHA20POLY1305, 25, {0}, 0},
                                               .handshake_ms = 10000,
                                               .takes_use = {false, false, true, true}};
    memset(side->settings.takes_scheme, true, sizeof side->settings.takes_scheme);
    side->credential = *credential;
}

/* Passes on the first `len` bytes that `from` has sent. */
static inline void deliver_some(struct side *from, struct side *to, size_t len)
{
    to->io.input = from->wire;
    to->io.input_len = len;
    for (enum nh_link_event event; (event = nh_link_receive(&to->link, &to->io));) {
        const bool is_known =
            memcmp(to->link.header.key_id, to->credential.id, sizeof to->credential.id) == 0;

        to->events[event]++;
        if (event == NH_EVENT_HEADER)
            nh_link_admit(&to->link, &to->io, is_known ? &to->credential : NULL, to->busy);
    }
    from->io.wire.len -= len;
    memmove(from->wire, from->wire + len, from->io.wire.len);
}

static inline void deliver(struct side *from, struct side *to)
{
    deliver_some(from, to, from->io.wire.len);
}

/* Leaves message 1 undelivered. */
static inline void start_pair(struct side *client, struct side *server, enum nh_use use,
                              const nhkex_scheme *scheme)
{
    struct nh_header header = {.use = use, .scheme = scheme};

    memcpy(header.key_id, client->credential.id, sizeof header.key_id);
    nh_link_accept(&server->link, &server->settings, server->io.now);
    nh_link_connect(&client->link, &client->io, &client->settings, &header, &client->credential);
}

static inline void pass_time(struct side *side, uint64_t ms, bool reading)
{
    side->io.now += ms;
    nh_link_tick(&side->link, &side->io, reading);
}

/* Seals any record with the side's key, as a peer that breaks the rules would. */
static inline void send_raw(struct side *side, unsigned type, const void *data, size_t len)
{
    uint8_t record[1 + UINT8_MAX] = {0};

    memcpy(record + 1, data, len);
    side->io.wire.len +=
        nh_record_seal(&side->link.out, side->wire + side->io.wire.len, type, record + 1, len);
}

#endif
