/* The tunnel protocol for one link, with no I/O: bytes and time go in, bytes and events come out.
 * docs/protocol.md has the rules, and docs/architecture.md draws the states.
 *
 * Any call may fail the link. That sets `fault`, and puts the words for it in `io->why`. */
#ifndef NHKEX_CHANNEL_LINK_H
#define NHKEX_CHANNEL_LINK_H

#include "channel/negotiate.h"
#include "channel/open_request.h"
#include "channel/record.h"

#define NH_NEVER UINT64_MAX

/* One turn's output needs this much room, beside what nh_link_send makes of stream bytes. */
#define NH_LINK_CONTROL_BYTES 4096

enum nh_link_state {
    NH_LINK_HANDSHAKE,   /* the peer's handshake message is due */
    NH_LINK_UNCONFIRMED, /* a server awaits the first record */
    NH_LINK_SPARE,
    NH_LINK_OPEN,
    NH_LINK_CLOSING,   /* END went both ways: shut the connection down, and read to its end */
    NH_LINK_LINGERING, /* likewise after a refusal or ABORT, so that no reset overtakes it */
    NH_LINK_CLOSED,
};

enum nh_link_event {
    NH_EVENT_NONE,       /* the input is used up */
    NH_EVENT_HEADER,     /* a server must call nh_link_admit */
    NH_EVENT_KEY_PROVED, /* message 1 has opened, though it may be a replay */
    NH_EVENT_READY,      /* the link is spare */
    NH_EVENT_ALIVE,      /* a sign of life has come on a spare that this side may open */
    NH_EVENT_RETIRE,     /* the peer asks this side to close such a spare */
    NH_EVENT_OPEN,       /* see `io->request` */
    NH_EVENT_PING,       /* see `io->count`; it has been answered */
};

enum nh_link_fault {
    NH_FAULT_NONE,
    NH_FAULT_EMPTY, /* the peer left without a byte, as health checks do */
    NH_FAULT_JUNK,
    NH_FAULT_MISMATCH, /* of version, use, scheme or terms */
    NH_FAULT_KEY,
    NH_FAULT_BUSY,
    NH_FAULT_TIMEOUT, /* of the handshake */
    NH_FAULT_SILENT,
    NH_FAULT_ABORTED, /* by the peer */
    NH_FAULT_BROKEN,
};

enum nh_refusal {
    NH_ACCEPTED,
    NH_REFUSE_VERSION,
    NH_REFUSE_USE,
    NH_REFUSE_SCHEME,
    NH_REFUSE_KEY,
    NH_REFUSE_BUSY,
};

enum nh_abort_reason {
    NH_ABORT_UNREACHABLE = 1,
    NH_ABORT_RESET,
    NH_ABORT_SHUTDOWN,
    NH_ABORT_REVOKED,
    NH_ABORT_NO_SERVICE,
    NH_ABORT_BUSY,
    NH_ABORT_KEY_IN_USE,
};

/* What all the links of a process share. Times are milliseconds. */
struct nh_link_settings {
    struct nh_terms terms;
    uint64_t handshake_ms;
    _Atomic bool takes_use[NH_USE_REVERSE + 1]; /* a reload may change these */
    bool takes_scheme[UINT8_MAX + 1];           /* a server's */
    const struct nh_ephemeral *fixed;           /* NULL, except in known-answer tests */
};

struct nh_buffer {
    uint8_t *data;
    size_t len;
};

/* One turn's input and output. The calls append to the two buffers. */
struct nh_link_io {
    uint64_t now;       /* by a clock that counts suspended time */
    bool write_pending; /* the connection has not taken all of an earlier turn's output */
    const uint8_t *input;
    size_t input_len;

    struct nh_buffer wire;  /* for the peer */
    struct nh_buffer plain; /* for the application; needs the room of nh_record_read */
    struct nh_open_request request;
    char peer[NH_MAX_NAME_BYTES]; /* which the request may point to */
    unsigned count;
    char why[160];
};

/* Callers may read the fields above the line. */
struct nh_link {
    enum nh_link_state state;
    enum nh_link_fault fault;
    uint8_t refusal, abort_reason; /* as received */
    struct nh_header header;
    struct nh_terms agreed;
    bool is_server, confirmed;
    bool unanswered;             /* this side's PING or OPEN awaits its answer */
    bool has_sent, has_received; /* any stream byte */
    bool end_sent, end_received;
    struct nh_reader in;
    /* ---- */
    struct nh_direction out;
    const struct nh_link_settings *settings;
    struct nh_link_handshake *handshake;
    bool reading, carries_key;
    bool awaits_target; /* so no sign of life answers the OPEN */
    uint64_t deadline;  /* for the handshake, a PING's answer, a retired link or lingering */
    uint64_t sent_at, heard_at, listening_since;
};

/* Start a server's link, and a client's. End either with nh_link_wipe. */
void nh_link_accept(struct nh_link *link, const struct nh_link_settings *settings, uint64_t now);
void nh_link_connect(struct nh_link *link, struct nh_link_io *io,
                     const struct nh_link_settings *settings, const struct nh_header *header,
                     const struct nh_credential *credential);
void nh_link_wipe(struct nh_link *link);

/* Consumes input up to the next event. */
enum nh_link_event nh_link_receive(struct nh_link *link, struct nh_link_io *io);

/* The credential for the header's key id, or NULL. `busy` refuses a handshake that is good. */
void nh_link_admit(struct nh_link *link, struct nh_link_io *io,
                   const struct nh_credential *credential, bool busy);

/* The connection has ended, or failed for that cause. */
void nh_link_lost(struct nh_link *link, struct nh_link_io *io, const char *cause);

/* Call it at the end of each turn: it sends signs of life and enforces the deadlines. `reading`
 * says whether the caller is ready for more input. */
void nh_link_tick(struct nh_link *link, struct nh_link_io *io, bool reading);
uint64_t nh_link_due(const struct nh_link *link); /* when the next turn must be, at the latest */

/* These do nothing unless the link is spare. The first two are the opener's. Any record answers
 * them, but with `awaits_target` only one that shows the target to have accepted, if the peer has
 * that feature. */
void nh_link_open(struct nh_link *link, struct nh_link_io *io,
                  const struct nh_open_request *request, bool awaits_target);
void nh_link_ping(struct nh_link *link, struct nh_link_io *io, uint16_t count);
void nh_link_retire(struct nh_link *link, struct nh_link_io *io);

/* This side's target has accepted. */
void nh_link_connected(struct nh_link *link, struct nh_link_io *io);

/* These need an open link. The data has a byte of headroom; see record.h. */
void nh_link_send(struct nh_link *link, struct nh_link_io *io, uint8_t *data, size_t len);
void nh_link_end(struct nh_link *link, struct nh_link_io *io);

/* Where the state allows no ABORT, the link just closes. */
void nh_link_abort(struct nh_link *link, struct nh_link_io *io, enum nh_abort_reason reason);
void nh_link_close(struct nh_link *link);

/* The key that NH_KEY_SERVICE gives both ends. Call it straight after the OPEN. */
void nh_link_export_key(const struct nh_link *link, uint8_t key[NH_HASH_BYTES]);

#endif
