/* This layer's record of one link: whose it is, what it is for, and which state it is in.
 * docs/architecture.md draws the states. */
#ifndef NHKEX_DAEMON_LINK_STATE_H
#define NHKEX_DAEMON_LINK_STATE_H

#include "daemon/route/room.h"
#include "daemon/route/services.h"
#include "os/message.h"

/* In the order in which a client dials for them. */
enum link_use { FOR_REVERSE, FOR_KEY, FOR_FORWARD, LINK_USES };

enum link_state {
    LINK_NEW,

    /* Its handshake is under way. */
    LINK_DIALLING,    /* a client's */
    LINK_STRANGER,    /* a server's, which has shown no key */
    LINK_EVICTED,     /* one of those that must go, unless its message 1 has arrived already */
    LINK_UNCONFIRMED, /* message 1 has opened, though it may be a replay */

    /* It is spare. */
    LINK_OFFERED, /* the peer may open it */
    LINK_RETIRED, /* likewise, but the peer has been asked to close it */
    LINK_POOLED,  /* this side may open it */
    LINK_LINE,    /* a server never opens it; it uses it to ask the client for more */
    LINK_STANDBY, /* that of a second client under one name */

    /* It is open. */
    LINK_KEY,
    LINK_STREAM,

    /* It has ended, and its last bytes are on their way. The first two still hold a slot. */
    LINK_COMPLETE,
    LINK_FAILED,
    LINK_LEAVING, /* it carried no stream */
    LINK_CLOSING, /* likewise, and it waits for nothing */

    LINK_GONE,
    LINK_STATES,
};

/* Sets of states. */
#define ONLY(state) (1U << (state))
#define FROM_TO(first, last) (2 * ONLY(last) - ONLY(first))
#define SPARE_STATES FROM_TO(LINK_OFFERED, LINK_STANDBY)
#define CONFIRMED_STATES FROM_TO(LINK_OFFERED, LINK_STREAM)
#define SLOT_STATES FROM_TO(LINK_STREAM, LINK_FAILED)
#define ENDED_STATES FROM_TO(LINK_COMPLETE, LINK_CLOSING)
#define ALL_STATES FROM_TO(LINK_DIALLING, LINK_CLOSING)

/* How a link ended. Whichever comes first, this side's decision or the stream's report, counts. */
struct link_end {
    enum link_state state; /* that it was in */
    enum outcome outcome;
    bool by_this_side;
};

struct link {
    enum link_state state;
    enum link_use use;
    struct peer *peer; /* NULL until the key id is known */
    struct link_end end;

    struct router *router;
    struct stream *stream;
    unsigned worker;
    struct list node;       /* among all links */
    struct list spare_node; /* in the peer's list for its state, if there is one */
    struct place place;

    uint64_t serial; /* orders the links by the start of their handshakes */
    uint8_t key_id[NH_HEADER_KEY_ID_BYTES];
    uint64_t instance;          /* of the client process */
    union sockaddr_any address; /* on a server */

    uint64_t ready_at;    /* when it was confirmed */
    uint64_t fresh_until; /* a spare counts as alive for a moment after anything came on it */
    uint64_t pinged_at;   /* when a spare's unanswered PING was sent, or 0 */

    /* Once it is a stream. */
    struct service *service;
    struct peer *joined_to; /* that exposes the service, if this server carries it on */
    char joined_service[NH_MAX_SERVICE_BYTES + 1];
    uint64_t opened_at;
    struct meter meter;
    struct user *user; /* if this side opened it for one */
};

/* All the links of a router. */
struct links {
    struct list all;
    uint64_t serial; /* of the newest */
    unsigned in_state[LINK_STATES];
    unsigned dialling[LINK_USES];
    unsigned on_worker[MAX_WORKERS];
};

/* Those of one peer. */
struct peer_links {
    unsigned in_state[LINK_STATES];
    struct list offered, pooled, standby; /* newest last */
    struct link *line;                    /* or NULL */
    struct share spares, handshakes;
    union sockaddr_any address; /* of the newest that was confirmed */
    bool lacks_line;            /* it has lost one, and has made no link of its own since */
    bool has_had_tunnel;        /* and not only the key feed */
    uint64_t last_seen;         /* when one was last in a confirmed state; 0 if never */
};

static inline bool link_is(const struct link *link, unsigned states)
{
    return ONLY(link->state) & states;
}

static inline unsigned count_links(const unsigned in_state[LINK_STATES], unsigned states)
{
    unsigned count = 0;

    for (; states; states &= states - 1)
        count += in_state[__builtin_ctz(states)];
    return count;
}

/* The link that has this `spare_node`. */
static inline struct link *spare_at(const struct list *node)
{
    return CONTAINER_OF(node, struct link, spare_node);
}

void peer_links_init(struct peer_links *links);

/* One that exposes services needs its line, and one that only agrees on keys a success. */
bool peer_is_online(const struct peer *peer);

/* Keeps the text for `status`, until a success clears it with NULL. */
void peer_note_error(struct peer *peer, const char *text);

/* Starts a link and its stream on the least loaded worker. NULL if memory is short. */
struct link *link_new(struct router *router, struct link_source source,
                      const struct stream_events *events);
void link_free(struct link *link);

/* The only two that change a link's state, peer or use, and so any count or list of links. */
void link_set_state(struct link *link, enum link_state next);
void link_assign(struct link *link, struct peer *peer, enum link_use use);

/* Moves the link to the ended state that fits, unless it has ended already. Returns whether it did.
 */
bool link_end(struct link *link, enum outcome outcome, bool by_this_side);

/* Each ends the link now, and has its stream follow. A NULL `why` means that this is no failure,
 * and is neither counted nor logged. link_close does not wait for the peer, even after an ABORT. */
void link_abort(struct link *link, enum nh_abort_reason reason, enum outcome outcome,
                const char *why);
void link_close(struct link *link, enum outcome outcome, const char *why);
void link_drop(struct link *link);

/* For a spare. The last is for when anything has come on it. */
void link_retire(struct link *link);
void link_ping(struct link *link, uint16_t count);
void link_refresh(struct link *link);

/* Counts the outcome for the link's service, and logs it. */
void link_report(const struct link *link, enum outcome outcome, unsigned abort_reason,
                 const char *format, ...) PRINTF_LIKE(4);

/* Logs the line as it is, after the link's address, name and user. */
void link_log(const struct link *link, bool with_name, const char *text);

#endif
