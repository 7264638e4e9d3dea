#include "daemon/greeting.h"

#include "daemon/capacity.h"
#include "daemon/config.h"
#include "daemon/conn_log.h"
#include "daemon/keyring.h"
#include "daemon/lobby.h"
#include "daemon/parking.h"
#include "daemon/relay.h"

#include "core/scheme.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

/* The server's first byte. */
enum verdict { ACCEPTED, BAD_VERSION, BAD_USE, BAD_SCHEME, BAD_KEY, BUSY };

/* A server allocates it with the first byte, so a silent stranger costs little. */
struct greeting {
    struct nh_header header;
    struct nh_handshake start;
    size_t have, need;
    uint8_t inbox[1 + NH_MAX_MESSAGE2_BYTES];
    struct nh_initiator initiator[]; /* one on a client */
};

_Static_assert(NH_HEADER_BYTES + NH_MAX_MESSAGE1_BYTES <= 1 + NH_MAX_MESSAGE2_BYTES,
               "the inbox holds either side's first flight");

static size_t greeting_bytes(void)
{
    return sizeof(struct greeting) + (config->role != ROLE_SERVER) * sizeof(struct nh_initiator);
}

void greeting_free(struct conn *conn)
{
    if (conn->greeting)
        sodium_memzero(conn->greeting, greeting_bytes());
    free(conn->greeting);
    conn->greeting = NULL;
}

static void give_up(struct conn *conn, enum outcome outcome, const char *why)
{
    conn_report(conn, outcome, "handshake failed: %s", why);
    conn_close(conn);
}

static bool allocate(struct conn *conn, size_t need)
{
    conn->greeting = calloc(1, greeting_bytes());
    if (!conn->greeting) {
        give_up(conn, HANDSHAKE_BROKEN, "out of memory");
        return false;
    }
    conn->greeting->need = need;
    return true;
}

static bool send_clear(struct conn *conn, const uint8_t *bytes, size_t len)
{
    struct chunk *chunk = chunk_new(&conn->worker->pool, len);
    int error = UV_ENOMEM;

    if (chunk) {
        memcpy(chunk->data, bytes, len);
        chunk->len = len;
        error = conn->link->ops->write(conn->link, chunk, false);
    }
    if (error)
        conn_link_lost(conn, error);
    return !error;
}

static bool take_key(struct conn *conn)
{
    struct greeting *greeting = conn->greeting;
    char name[KEY_NAME_BYTES];

    if (!keyring_start(&greeting->start, name, &greeting->header))
        return false;
    memcpy(conn->key_id, greeting->header.key_id, sizeof conn->key_id);
    conn->has_key = true;
    conn->key_name = name[0] ? strdup(name) : NULL;
    conn->scheme = greeting->header.scheme;
    return true;
}

static void start_records(struct conn *conn, struct nh_session *session, struct nh_terms terms)
{
    const struct nh_cipher *cipher = nh_cipher_highest(terms.ciphers);
    const bool is_server = config->role == ROLE_SERVER;

    nh_direction_init(&conn->out, cipher, is_server ? session->k2 : session->k1);
    nh_direction_init(&conn->in.direction, cipher, is_server ? session->k1 : session->k2);
    conn->keepalive_ms = 1000 * (uint64_t)terms.keepalive;
    conn->last_sent = conn_now(conn);
    greeting_free(conn);
}

void greeting_confirmed(struct conn *conn)
{
    stats_add(conn->worker->stats, HANDSHAKE_OK, 1);
    if (config->use == NH_USE_FORWARD)
        conn_open(conn);
    else if (config->role == ROLE_SERVER)
        lobby_park(conn);
    else
        parking_done(conn);
}

void greeting_report_cut(struct conn *conn, const char *cause)
{
    if (config->role != ROLE_SERVER)
        conn_report(
            conn, HANDSHAKE_BROKEN,
            "handshake failed: no answer (%s); is it an nhkexd server with a common cipher?",
            cause);
    else if (conn->phase == PHASE_UNCONFIRMED)
        conn_report(conn, HANDSHAKE_BROKEN, "handshake failed: never confirmed (%s)", cause);
    else
        conn_report(conn, conn->greeting ? HANDSHAKE_BROKEN : HANDSHAKE_EMPTY,
                    "handshake failed: cut short (%s)", cause);
}

/* The server's side. */

void greeting_await(struct conn *conn, struct job *link)
{
    conn->peer = link->peer;
    conn->deadline = conn_now(conn) + config->handshake_ms;
    if (conn_set_link(conn, conn_adopt(conn, link))) {
        conn_enter(conn, PHASE_GREETING);
        endpoint_set_reading(conn->link, true);
    }
    job_free(link);
}

static void refuse(struct conn *conn, enum verdict verdict)
{
    const uint8_t byte = (uint8_t)verdict;
    struct chunk *chunk = chunk_new(&conn->worker->pool, sizeof byte);

    if (chunk)
        chunk->data[chunk->len++] = byte;
    if (chunk && conn->link->ops->write(conn->link, chunk, true) == 0)
        conn_linger(conn);
    else
        conn_close(conn);
}

static enum verdict judge_header(struct conn *conn)
{
    struct nh_header *header = &conn->greeting->header;
    const enum nh_header_fault fault = nh_header_read(header, conn->greeting->inbox);
    char id[2 * sizeof header->key_id + 1];

    if (fault == NH_HEADER_VERSION) {
        conn_report(conn, HANDSHAKE_MISMATCH, "refused: another version of the protocol");
        return BAD_VERSION;
    }
    if (fault == NH_HEADER_USE || header->use != config->use) {
        conn_report(conn, HANDSHAKE_MISMATCH, "refused: this server takes only %s tunnels",
                    config->use == NH_USE_FORWARD ? "forward" : "reverse");
        return BAD_USE;
    }
    if (fault || !config->accepts[header->scheme->id]) {
        conn_report(conn, HANDSHAKE_MISMATCH, "refused: the scheme (%s) is not one of --scheme",
                    fault ? "unknown" : header->scheme->name);
        return BAD_SCHEME;
    }
    if (!take_key(conn)) {
        conn_report(conn, HANDSHAKE_KEY, "refused: unknown key (id %s)",
                    sodium_bin2hex(id, sizeof id, header->key_id, sizeof header->key_id));
        return BAD_KEY;
    }
    conn->greeting->need += nh_message1_bytes(header);
    return ACCEPTED;
}

/* The slot is taken only on confirmation, since anyone can replay message 1. */
static enum verdict judge_message1(struct conn *conn, struct nh_responder *responder,
                                   uint8_t payload[NH_TUNNEL_PAYLOAD_BYTES])
{
    const struct greeting *greeting = conn->greeting;

    if (nh_responder_read(responder, &greeting->start, greeting->inbox + NH_HEADER_BYTES,
                          payload)) {
        conn_report(conn, HANDSHAKE_KEY, "refused: the handshake does not open with the key");
        return BAD_KEY;
    }
    if (config->use == NH_USE_FORWARD && slots_taken() >= capacity->streams) {
        conn_report(conn, HANDSHAKE_BUSY, "refused: busy, the limit of %u connections is reached",
                    capacity->streams);
        return BUSY;
    }
    return ACCEPTED;
}

static void write_message2(struct conn *conn, struct nh_responder *responder, struct nh_terms terms)
{
    const size_t len = 1 + nh_message2_bytes(&conn->greeting->header);
    uint8_t payload[NH_TUNNEL_PAYLOAD_BYTES];
    uint8_t answer[1 + NH_MAX_MESSAGE2_BYTES];
    struct nh_session session;

    answer[0] = ACCEPTED;
    nh_terms_write(payload, terms);

    const enum nh_handshake_fault fault =
        nh_responder_write(responder, answer + 1, payload, &session, NULL);

    if (fault) {
        give_up(conn, HANDSHAKE_BROKEN, nh_handshake_strerror(fault));
        return;
    }
    start_records(conn, &session, terms);
    sodium_memzero(&session, sizeof session);
    conn->phase = PHASE_UNCONFIRMED;
    send_clear(conn, answer, len);
}

static void answer_message1(struct conn *conn)
{
    struct nh_responder responder;
    uint8_t payload[NH_TUNNEL_PAYLOAD_BYTES];
    struct nh_terms terms;
    const enum verdict verdict = judge_message1(conn, &responder, payload);
    const char *mismatch = verdict ? NULL : nh_terms_choose(&terms, config->terms, payload);

    if (verdict)
        refuse(conn, verdict);
    else if (mismatch)
        give_up(conn, HANDSHAKE_MISMATCH, mismatch);
    else
        write_message2(conn, &responder, terms);
    sodium_memzero(&responder, sizeof responder);
}

static void server_step(struct conn *conn)
{
    const struct greeting *greeting = conn->greeting;

    if (!nh_header_has_magic(greeting->inbox, greeting->have)) {
        give_up(conn, HANDSHAKE_JUNK, "the peer does not speak this protocol");
    } else if (greeting->have == NH_HEADER_BYTES && !conn->has_key) {
        const enum verdict verdict = judge_header(conn);

        if (verdict)
            refuse(conn, verdict);
    } else if (greeting->have == greeting->need) {
        answer_message1(conn);
    }
}

/* The client's side. */

static void write_message1(struct conn *conn)
{
    struct greeting *greeting = conn->greeting;
    uint8_t flight[NH_HEADER_BYTES + NH_MAX_MESSAGE1_BYTES];
    uint8_t payload[NH_TUNNEL_PAYLOAD_BYTES];

    greeting->header = (struct nh_header){.use = config->use, .scheme = config->scheme};
    if (!keyring_own_id(greeting->header.key_id) || !take_key(conn)) {
        give_up(conn, HANDSHAKE_KEY, "no key is loaded; repair the file and reload");
        return;
    }
    greeting->need += nh_message2_bytes(&greeting->header);
    nh_header_write(flight, &greeting->header);
    nh_terms_write(payload, config->terms);
    nh_initiator_write(greeting->initiator, &greeting->start, flight + NH_HEADER_BYTES, payload,
                       NULL);
    conn_enter(conn, PHASE_GREETING);
    endpoint_set_reading(conn->link, true);
    send_clear(conn, flight, NH_HEADER_BYTES + nh_message1_bytes(&greeting->header));
}

static void on_link(void *owner, struct endpoint *endpoint, int error)
{
    struct conn *conn = owner;

    conn->dial = NULL;
    if (!endpoint) {
        conn_report(conn, HANDSHAKE_UNREACHABLE, "cannot reach the server: %s", uv_strerror(error));
        conn_close(conn);
    } else if (conn_set_link(conn, endpoint) && allocate(conn, 1)) {
        write_message1(conn);
    }
}

void greeting_dial(struct conn *conn)
{
    struct worker *worker = conn->worker;

    conn->phase = PHASE_DIALING;
    conn->deadline = conn_now(conn) + config->handshake_ms;
    conn->dial =
        dial_start(&worker->server, &worker->pool, SOCKET_LINK, conn->deadline, on_link, conn);
    if (!conn->dial)
        on_link(conn, NULL, UV_ENOMEM);
}

static void read_refusal(struct conn *conn, uint8_t verdict)
{
    static const struct {
        enum outcome outcome;
        const char *why;
    } refusals[] = {
        [BAD_VERSION] = {HANDSHAKE_MISMATCH, "the server refused this version of the protocol"},
        [BAD_USE] = {HANDSHAKE_MISMATCH, "the server refused this kind of tunnel; --target goes "
                                         "with --listen or pipe, and --publish with --expose"},
        [BAD_SCHEME] = {HANDSHAKE_MISMATCH, "the server refused the scheme; see its --scheme"},
        [BAD_KEY] = {HANDSHAKE_KEY, "the server refused the key"},
        [BUSY] = {HANDSHAKE_BUSY, "the server is busy, at its limit of connections"},
    };

    if (verdict <= BUSY)
        give_up(conn, refusals[verdict].outcome, refusals[verdict].why);
    else
        give_up(conn, HANDSHAKE_JUNK, "the server does not speak this protocol");
}

static void read_message2(struct conn *conn)
{
    struct greeting *greeting = conn->greeting;
    uint8_t payload[NH_TUNNEL_PAYLOAD_BYTES];
    struct nh_opened_reply opened;
    struct nh_session session;
    struct nh_terms terms;
    enum nh_handshake_fault fault =
        nh_initiator_open(greeting->initiator, &opened, greeting->inbox + 1);

    if (!fault)
        fault = nh_initiator_finish(greeting->initiator, &opened, payload, &session);
    if (fault) {
        give_up(conn, HANDSHAKE_BROKEN, nh_handshake_strerror(fault));
        return;
    }

    const char *mismatch = nh_terms_check(&terms, config->terms, payload);

    if (mismatch) {
        give_up(conn, HANDSHAKE_MISMATCH, mismatch);
    } else {
        start_records(conn, &session, terms);
        conn->owes_confirmation = true;
        greeting_confirmed(conn);
    }
    sodium_memzero(&session, sizeof session);
}

static void client_step(struct conn *conn)
{
    const struct greeting *greeting = conn->greeting;

    if (greeting->inbox[0] != ACCEPTED)
        read_refusal(conn, greeting->inbox[0]);
    else if (greeting->have == greeting->need)
        read_message2(conn);
}

size_t greeting_feed(struct conn *conn, const uint8_t *bytes, size_t len)
{
    size_t used = 0;

    if (!conn->greeting && !allocate(conn, NH_HEADER_BYTES))
        return len;
    while (used < len && conn->phase == PHASE_GREETING) {
        struct greeting *greeting = conn->greeting;
        const size_t missing = greeting->need - greeting->have;
        const size_t count = len - used < missing ? len - used : missing;

        memcpy(greeting->inbox + greeting->have, bytes + used, count);
        greeting->have += count;
        used += count;
        if (config->role == ROLE_SERVER)
            server_step(conn);
        else
            client_step(conn);
    }
    return used;
}
