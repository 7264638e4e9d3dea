#include "channel/link.h"

#include "core/scheme.h"
#include "core/wipe.h"

#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SILENT_PERIODS = 3,
    SLOWEST_BYTES_PER_SECOND = 256,
    STACK_USED_BYTES = 4096, /* by libgcrypt's ciphers */
};

/* Allocated from the first byte of a handshake to its last. */
struct nh_link_handshake {
    size_t have, need;
    bool admitted, busy;
    struct nh_handshake start;
    uint8_t inbox[NH_HEADER_BYTES + NH_MAX_MESSAGE2_BYTES];
    struct nh_initiator initiator[]; /* a client's only */
};

_Static_assert(NH_MAX_MESSAGE2_BYTES >= NH_MAX_MESSAGE1_BYTES, "the inbox takes either message");

static size_t handshake_bytes(const struct nh_link *link)
{
    return sizeof *link->handshake + (link->is_server ? 0 : sizeof(struct nh_initiator));
}

static void free_handshake(struct nh_link *link)
{
    if (link->handshake)
        sodium_memzero(link->handshake, handshake_bytes(link));
    free(link->handshake);
    link->handshake = NULL;
}

static bool is_opener(const struct nh_link *link)
{
    return link->is_server == (link->header.use == NH_USE_REVERSE);
}

static bool uses_connected(const struct nh_link *link)
{
    return link->header.use == NH_USE_REVERSE && (link->agreed.features & NH_FEATURE_CONNECTED);
}

static uint64_t keepalive_ms(const struct nh_link *link)
{
    return 1000 * (uint64_t)link->agreed.keepalive;
}

static uint64_t earlier(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

void nh_link_close(struct nh_link *link)
{
    link->state = NH_LINK_CLOSED;
}

/* Returns NH_EVENT_NONE, so that a step can end with it. */
__attribute__((format(printf, 4, 5))) static enum nh_link_event
fail(struct nh_link *link, struct nh_link_io *io, enum nh_link_fault fault, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(io->why, sizeof io->why, format, args);
    va_end(args);
    link->fault = fault;
    nh_link_close(link);
    return NH_EVENT_NONE;
}

/* The handshake. */

static bool allocate_handshake(struct nh_link *link, struct nh_link_io *io, size_t need)
{
    link->handshake = calloc(1, handshake_bytes(link));
    if (!link->handshake) {
        fail(link, io, NH_FAULT_BROKEN, "handshake failed: out of memory");
        return false;
    }
    link->handshake->need = need;
    return true;
}

void nh_link_accept(struct nh_link *link, const struct nh_link_settings *settings, uint64_t now)
{
    *link = (struct nh_link){
        .settings = settings, .is_server = true, .deadline = now + settings->handshake_ms};
}

void nh_link_connect(struct nh_link *link, struct nh_link_io *io,
                     const struct nh_link_settings *settings, const struct nh_header *header,
                     const struct nh_credential *credential)
{
    uint8_t payload[NH_PAYLOAD1_BYTES];
    uint8_t *out = io->wire.data + io->wire.len;

    *link = (struct nh_link){
        .settings = settings, .header = *header, .deadline = io->now + settings->handshake_ms};
    if (!allocate_handshake(link, io, 1 + nh_message2_bytes(header)))
        return;
    nh_header_write(out, header);
    nh_negotiate_offer(payload, &settings->terms);
    nh_handshake_start(&link->handshake->start, header, credential);
    nh_initiator_write(link->handshake->initiator, &link->handshake->start, out + NH_HEADER_BYTES,
                       payload, settings->fixed);
    io->wire.len += NH_HEADER_BYTES + nh_message1_bytes(header);
}

static enum nh_link_fault fault_of(enum nh_refusal refusal)
{
    if (refusal == NH_REFUSE_BUSY)
        return NH_FAULT_BUSY;
    return refusal == NH_REFUSE_KEY ? NH_FAULT_KEY : NH_FAULT_MISMATCH;
}

static enum nh_link_event refuse(struct nh_link *link, struct nh_link_io *io,
                                 enum nh_refusal refusal, const char *why, const char *detail)
{
    fail(link, io, fault_of(refusal), "refused: %s%s", why, detail);
    io->wire.data[io->wire.len++] = (uint8_t)refusal;
    link->state = NH_LINK_LINGERING;
    return NH_EVENT_NONE;
}

static enum nh_link_event read_header(struct nh_link *link, struct nh_link_io *io)
{
    struct nh_header *header = &link->header;
    const enum nh_header_fault fault = nh_header_read(header, link->handshake->inbox);

    if (header->version < NH_TUNNEL_VERSION)
        return refuse(link, io, NH_REFUSE_VERSION, "the client is too old",
                      " for version 2 of the tunnel; upgrade the client");
    if (header->version > NH_TUNNEL_VERSION)
        return refuse(link, io, NH_REFUSE_VERSION, "this server is too old",
                      " for the client's version of the tunnel; upgrade the server");
    if (fault == NH_HEADER_VERSION || fault == NH_HEADER_USE || header->use == NH_USE_FILES)
        return refuse(link, io, NH_REFUSE_USE, "the header is not that of a tunnel", "");
    if (!link->settings->takes_use[header->use])
        return refuse(link, io, NH_REFUSE_USE, "this server takes only ",
                      header->use == NH_USE_REVERSE ? "forward tunnels" : "reverse tunnels");
    if (fault || !link->settings->takes_scheme[header->scheme->id])
        return refuse(link, io, NH_REFUSE_SCHEME, "the scheme is not one of --scheme: ",
                      fault ? "unknown" : nhkex_scheme_name(header->scheme));
    return NH_EVENT_HEADER;
}

void nh_link_admit(struct nh_link *link, struct nh_link_io *io,
                   const struct nh_credential *credential, bool busy)
{
    struct nh_link_handshake *handshake = link->handshake;
    char id[2 * NH_HEADER_KEY_ID_BYTES + 1];

    if (!credential) {
        refuse(link, io, NH_REFUSE_KEY, "unknown key, with id ",
               sodium_bin2hex(id, sizeof id, link->header.key_id, NH_HEADER_KEY_ID_BYTES));
        return;
    }
    nh_handshake_start(&handshake->start, &link->header, credential);
    handshake->need += nh_message1_bytes(&link->header);
    handshake->admitted = true;
    handshake->busy = busy;
}

static void start_records(struct nh_link *link, struct nh_link_io *io, struct nh_session *session)
{
    const struct nh_cipher *cipher = nh_cipher_fastest(link->agreed.ciphers);

    nh_direction_init(&link->out, cipher, link->is_server ? session->k2 : session->k1);
    nh_direction_init(&link->in.direction, cipher, link->is_server ? session->k1 : session->k2);
    sodium_memzero(session, sizeof *session);
    free_handshake(link);
    link->sent_at = link->heard_at = io->now;
    link->reading = true;
}

static enum nh_link_event answer_message1(struct nh_link *link, struct nh_link_io *io,
                                          struct nh_responder *responder)
{
    const struct nh_link_handshake *handshake = link->handshake;
    uint8_t payload1[NH_PAYLOAD1_BYTES], payload2[NH_PAYLOAD2_BYTES];
    uint8_t *out = io->wire.data + io->wire.len;
    struct nh_session session;

    if (nh_responder_read(responder, &handshake->start, handshake->inbox + NH_HEADER_BYTES,
                          payload1))
        return refuse(link, io, NH_REFUSE_KEY, "the handshake does not open with the key", "");
    if (handshake->busy)
        return refuse(link, io, NH_REFUSE_BUSY, "busy, the limit of connections is reached", "");

    const char *mismatch =
        nh_negotiate_choose(&link->agreed, payload2, &link->settings->terms, payload1);

    if (mismatch)
        return fail(link, io, NH_FAULT_MISMATCH, "handshake failed: %s", mismatch);

    const enum nh_handshake_fault fault =
        nh_responder_write(responder, out + 1, payload2, &session, link->settings->fixed);

    if (fault)
        return fail(link, io, NH_FAULT_BROKEN, "handshake failed: %s",
                    nh_handshake_strerror(fault));
    out[0] = NH_ACCEPTED;
    io->wire.len += 1 + nh_message2_bytes(&link->header);
    start_records(link, io, &session);
    link->state = NH_LINK_UNCONFIRMED;
    return NH_EVENT_KEY_PROVED;
}

static enum nh_link_event server_handshake(struct nh_link *link, struct nh_link_io *io)
{
    const struct nh_link_handshake *handshake = link->handshake;
    struct nh_responder responder;

    if (!nh_header_has_magic(handshake->inbox, handshake->have))
        return fail(link, io, NH_FAULT_JUNK,
                    "handshake failed: the peer does not speak this protocol");
    if (handshake->have < handshake->need)
        return NH_EVENT_NONE;
    if (!handshake->admitted)
        return read_header(link, io);

    const enum nh_link_event event = answer_message1(link, io, &responder);

    sodium_memzero(&responder, sizeof responder);
    return event;
}

static enum nh_link_event read_refusal(struct nh_link *link, struct nh_link_io *io, uint8_t refusal)
{
    static const char *const words[] = {
        [NH_REFUSE_VERSION] = "is too old for version 2 of the tunnel; upgrade the server",
        [NH_REFUSE_USE] = ("refused this kind of tunnel; --listen and pipe need its --target, and "
                           "--expose its --publish or --socks"),
        [NH_REFUSE_SCHEME] = "refused the scheme; see its --scheme",
        [NH_REFUSE_KEY] = "refused the key",
        [NH_REFUSE_BUSY] = "is busy, at its limit of connections",
    };

    if (refusal > NH_REFUSE_BUSY)
        return fail(link, io, NH_FAULT_JUNK,
                    "handshake failed: the server does not speak this protocol");
    link->refusal = refusal;
    return fail(link, io, fault_of(refusal), "handshake failed: the server %s", words[refusal]);
}

static enum nh_link_event client_handshake(struct nh_link *link, struct nh_link_io *io)
{
    struct nh_link_handshake *handshake = link->handshake;
    uint8_t payload[NH_PAYLOAD2_BYTES];
    struct nh_opened_reply opened;
    struct nh_session session;

    if (handshake->inbox[0] != NH_ACCEPTED)
        return read_refusal(link, io, handshake->inbox[0]);
    if (handshake->have < handshake->need)
        return NH_EVENT_NONE;

    enum nh_handshake_fault fault =
        nh_initiator_open(handshake->initiator, &opened, handshake->inbox + 1);

    if (!fault)
        fault = nh_initiator_finish(handshake->initiator, &opened, payload, &session);
    if (fault)
        return fail(link, io, NH_FAULT_BROKEN, "handshake failed: %s",
                    nh_handshake_strerror(fault));

    const char *mismatch = nh_negotiate_check(&link->agreed, &link->settings->terms, payload);

    if (mismatch) {
        sodium_memzero(&session, sizeof session);
        return fail(link, io, NH_FAULT_MISMATCH, "handshake failed: %s", mismatch);
    }
    start_records(link, io, &session);
    link->state = NH_LINK_SPARE;
    link->deadline = NH_NEVER;
    return NH_EVENT_READY;
}

static enum nh_link_event receive_handshake(struct nh_link *link, struct nh_link_io *io)
{
    if (!link->handshake && !allocate_handshake(link, io, NH_HEADER_BYTES))
        return NH_EVENT_NONE;

    struct nh_link_handshake *handshake = link->handshake;
    const size_t count = earlier(io->input_len, handshake->need - handshake->have);

    memcpy(handshake->inbox + handshake->have, io->input, count);
    handshake->have += count;
    io->input += count;
    io->input_len -= count;
    return link->is_server ? server_handshake(link, io) : client_handshake(link, io);
}

/* Sending records. */

static void seal(struct nh_link *link, struct nh_link_io *io, enum nh_record_type type,
                 uint8_t *data, size_t len)
{
    io->wire.len += nh_record_seal(&link->out, io->wire.data + io->wire.len, type, data, len);
    link->sent_at = io->now;
    link->confirmed = true;
}

/* A client's first record must be OPEN or an empty DATA. */
static void send_control(struct nh_link *link, struct nh_link_io *io, enum nh_record_type type,
                         const void *data, size_t len)
{
    uint8_t record[1 + NH_MAX_OPEN_BYTES] = {0};

    if (!link->confirmed && type != NH_OPEN && type != NH_DATA)
        seal(link, io, NH_DATA, record + 1, 0);
    memcpy(record + 1, data, len);
    seal(link, io, type, record + 1, len);
}

static bool is_writing(const struct nh_link_io *io)
{
    return io->write_pending || io->wire.len > 0;
}

static void send_sign_of_life(struct nh_link *link, struct nh_link_io *io)
{
    link->sent_at = io->now;
    if (!is_writing(io) || !link->confirmed)
        send_control(link, io, NH_DATA, "", 0);
}

static void await_answer(struct nh_link *link, const struct nh_link_io *io)
{
    link->unanswered = true;
    link->deadline = earlier(link->deadline, io->now + link->settings->handshake_ms);
}

/* PINGs must not pile up for a peer that does not read. */
void nh_link_ping(struct nh_link *link, struct nh_link_io *io, uint16_t count)
{
    if (link->state != NH_LINK_SPARE)
        return;
    if (!io->write_pending)
        send_control(link, io, NH_PING, (uint8_t[]){(uint8_t)(count >> 8), (uint8_t)count}, 2);
    await_answer(link, io);
}

static void enter_open(struct nh_link *link, const struct nh_open_request *request)
{
    link->state = NH_LINK_OPEN;
    link->carries_key = strcmp(request->service, NH_KEY_SERVICE) == 0;
}

void nh_link_open(struct nh_link *link, struct nh_link_io *io,
                  const struct nh_open_request *request, bool awaits_target)
{
    uint8_t data[NH_MAX_OPEN_BYTES];

    if (link->state != NH_LINK_SPARE)
        return;
    if (link->confirmed)
        nh_link_ping(link, io, 0);
    enter_open(link, request);
    link->unanswered = true;
    link->awaits_target = awaits_target && uses_connected(link);
    send_control(link, io, NH_OPEN, data, nh_open_request_write(data, request));
}

void nh_link_retire(struct nh_link *link, struct nh_link_io *io)
{
    if (link->state != NH_LINK_SPARE || link->deadline != NH_NEVER)
        return;
    send_control(link, io, NH_RETIRE, "", 0);
    link->deadline = io->now + link->settings->handshake_ms;
}

void nh_link_connected(struct nh_link *link, struct nh_link_io *io)
{
    if (link->state == NH_LINK_OPEN && uses_connected(link))
        send_control(link, io, NH_CONNECTED, "", 0);
}

void nh_link_send(struct nh_link *link, struct nh_link_io *io, uint8_t *data, size_t len)
{
    seal(link, io, NH_DATA, data, len);
    link->has_sent = true;
}

static void close_if_ended(struct nh_link *link, const struct nh_link_io *io)
{
    if (link->state == NH_LINK_OPEN && link->end_sent && link->end_received && !io->write_pending)
        link->state = NH_LINK_CLOSING;
}

void nh_link_end(struct nh_link *link, struct nh_link_io *io)
{
    send_control(link, io, NH_END, "", 0);
    link->end_sent = true;
    close_if_ended(link, io);
}

void nh_link_abort(struct nh_link *link, struct nh_link_io *io, enum nh_abort_reason reason)
{
    if (link->state < NH_LINK_SPARE)
        nh_link_close(link);
    if (link->state > NH_LINK_OPEN)
        return;
    send_control(link, io, NH_ABORT, &(uint8_t){(uint8_t)reason}, 1);
    link->state = NH_LINK_LINGERING;
    link->deadline = io->now + keepalive_ms(link);
}

void nh_link_export_key(const struct nh_link *link, uint8_t key[NH_HASH_BYTES])
{
    static const char label[] = "nhkex export";

    nh_hmac(key, link->is_server ? link->in.direction.key : link->out.key, label, sizeof label - 1);
}

/* Receiving records. */

static enum nh_link_event broken(struct nh_link *link, struct nh_link_io *io, const char *why)
{
    if (link->state == NH_LINK_CLOSING) { /* the stream is whole, so nothing can fail it */
        nh_link_close(link);
        return NH_EVENT_NONE;
    }
    return fail(link, io, NH_FAULT_BROKEN, "%s: %s",
                link->state == NH_LINK_UNCONFIRMED ? "handshake failed: not confirmed"
                                                   : "the link failed",
                why);
}

static enum nh_link_event take_abort(struct nh_link *link, struct nh_link_io *io, uint8_t reason)
{
    static const char *const words[] = {
        "no known reason",
        [NH_ABORT_UNREACHABLE] = "its target is unreachable",
        [NH_ABORT_RESET] = "its application reset the connection",
        [NH_ABORT_SHUTDOWN] = "it is shutting down",
        [NH_ABORT_REVOKED] = "the key was revoked",
        [NH_ABORT_NO_SERVICE] = "it has no such service for this key",
        [NH_ABORT_BUSY] = "it has too many streams, and is at its limit",
        [NH_ABORT_KEY_IN_USE] = "another client holds this key",
    };

    link->abort_reason = reason;
    return fail(link, io, NH_FAULT_ABORTED, "aborted by the peer: %s",
                words[reason <= NH_ABORT_KEY_IN_USE ? reason : 0]);
}

static enum nh_link_event take_open(struct nh_link *link, struct nh_link_io *io,
                                    const uint8_t *data, size_t len)
{
    if (link->state == NH_LINK_OPEN || is_opener(link))
        return broken(link, io, "an OPEN out of turn");
    if (!nh_open_request_read(&io->request, io->peer, data, len) ||
        (link->header.use == NH_USE_FORWARD ? io->request.origin.len > 0
                                            : io->request.peer != NULL))
        return broken(link, io, "an OPEN is malformed");
    enter_open(link, &io->request);
    link->confirmed = true;
    link->deadline = NH_NEVER;
    return NH_EVENT_OPEN;
}

static enum nh_link_event take_ping(struct nh_link *link, struct nh_link_io *io,
                                    const uint8_t *data)
{
    io->count = (unsigned)data[0] << 8 | data[1];
    if (link->state == NH_LINK_OPEN || is_opener(link))
        return broken(link, io, "a PING out of turn");
    if (link->header.use == NH_USE_FORWARD && io->count > 0)
        return broken(link, io, "a PING is malformed");
    send_sign_of_life(link, io);
    return NH_EVENT_PING;
}

static enum nh_link_event take_retire(struct nh_link *link, struct nh_link_io *io)
{
    if (!is_opener(link))
        return broken(link, io, "a RETIRE out of turn");
    return link->state == NH_LINK_SPARE ? NH_EVENT_RETIRE : NH_EVENT_NONE;
}

/* The bytes are at the end of `io->plain`, not yet counted. None stands for END. */
static enum nh_link_event take_stream_bytes(struct nh_link *link, struct nh_link_io *io, size_t len)
{
    if (link->state != NH_LINK_OPEN)
        return broken(link, io, "stream bytes or END before OPEN");
    if (link->end_received)
        return broken(link, io, "stream bytes or END after END");
    if (link->carries_key && len > 0)
        return broken(link, io, "stream bytes for the service " NH_KEY_SERVICE);
    io->plain.len += len;
    link->has_received |= len > 0;
    link->end_received = len == 0;
    close_if_ended(link, io);
    return NH_EVENT_NONE;
}

static enum nh_link_event take_record(struct nh_link *link, struct nh_link_io *io,
                                      struct nh_record record)
{
    const uint8_t *data = io->plain.data + io->plain.len;
    const bool is_sign_of_life = record.type == NH_DATA && record.len == 0;
    const bool is_aside = is_sign_of_life || record.type == NH_RETIRE;

    link->heard_at = io->now;
    if (link->state == NH_LINK_CLOSING) /* the peer is still passing bytes to its application */
        return NH_EVENT_NONE;
    if (link->unanswered && !(link->awaits_target && is_aside)) {
        link->deadline = NH_NEVER;
        link->unanswered = link->awaits_target = false;
    }

    if (record.type == NH_OPEN)
        return take_open(link, io, data, record.len);
    if (link->state == NH_LINK_UNCONFIRMED) {
        if (!is_sign_of_life)
            return broken(link, io, "the first record must be OPEN or an empty one");
        link->state = NH_LINK_SPARE;
        link->confirmed = true;
        link->deadline = NH_NEVER;
        return NH_EVENT_READY;
    }
    if (is_sign_of_life)
        return link->state == NH_LINK_SPARE && is_opener(link) ? NH_EVENT_ALIVE : NH_EVENT_NONE;
    if (record.type == NH_DATA || (record.type == NH_END && record.len == 0))
        return take_stream_bytes(link, io, record.len);
    if (record.type == NH_ABORT && record.len == 1)
        return take_abort(link, io, data[0]);
    if (record.type == NH_PING && record.len == 2)
        return take_ping(link, io, data);
    if (record.type == NH_RETIRE && record.len == 0)
        return take_retire(link, io);
    if (record.type == NH_CONNECTED && record.len == 0 && uses_connected(link) && is_opener(link) &&
        link->state == NH_LINK_OPEN)
        return NH_EVENT_NONE;
    return broken(link, io, "a record is malformed");
}

static enum nh_link_event receive_record(struct nh_link *link, struct nh_link_io *io)
{
    struct nh_record record;

    switch (nh_record_read(&link->in, &record, io->plain.data + io->plain.len, &io->input,
                           &io->input_len)) {
    case NH_READ_RECORD:
        return take_record(link, io, record);
    case NH_READ_MORE:
        /* Otherwise a replayed handshake, or a spare, could hold the memory of a whole record. */
        if (link->state < NH_LINK_OPEN &&
            link->in.length > NH_MAX_RECORD_OVERHEAD + NH_MAX_OPEN_BYTES)
            return broken(link, io, "a long record before OPEN");
        return NH_EVENT_NONE;
    case NH_READ_FORGED:
        return broken(link, io, "a record failed authentication");
    case NH_READ_TOO_SHORT:
        return broken(link, io, "a record is malformed");
    default:
        return broken(link, io, "out of memory");
    }
}

enum nh_link_event nh_link_receive(struct nh_link *link, struct nh_link_io *io)
{
    enum nh_link_event event = NH_EVENT_NONE;

    close_if_ended(link, io);
    while (!event && io->input_len > 0 && link->state <= NH_LINK_CLOSING)
        event = link->state == NH_LINK_HANDSHAKE ? receive_handshake(link, io)
                                                 : receive_record(link, io);
    if (link->state > NH_LINK_CLOSING)
        io->input_len = 0;
    return event;
}

/* Time, and the end. */

void nh_link_lost(struct nh_link *link, struct nh_link_io *io, const char *cause)
{
    close_if_ended(link, io);
    if (link->state == NH_LINK_HANDSHAKE && !link->is_server)
        fail(link, io, NH_FAULT_BROKEN,
             "handshake failed: no answer (%s); is it an nhkexd server with a common cipher?",
             cause);
    else if (link->state == NH_LINK_HANDSHAKE)
        fail(link, io, link->handshake ? NH_FAULT_BROKEN : NH_FAULT_EMPTY,
             "handshake failed: cut short (%s)", cause);
    else if (link->state == NH_LINK_UNCONFIRMED)
        fail(link, io, NH_FAULT_BROKEN, "handshake failed: never confirmed (%s)", cause);
    else if (link->state == NH_LINK_SPARE && is_opener(link))
        fail(link, io, NH_FAULT_BROKEN, "a spare link ended: %s", cause);
    else if (link->state == NH_LINK_OPEN)
        fail(link, io, NH_FAULT_BROKEN, "the link ended before the stream did: %s", cause);
    nh_link_close(link);
}

static void miss_deadline(struct nh_link *link, struct nh_link_io *io)
{
    const unsigned seconds = (unsigned)(link->settings->handshake_ms / 1000);

    if (link->state < NH_LINK_SPARE)
        fail(link, io, NH_FAULT_TIMEOUT, "handshake timed out after %u s", seconds);
    else if (link->state == NH_LINK_OPEN && link->awaits_target)
        fail(link, io, NH_FAULT_SILENT, "timed out: no target accepted in %u s", seconds);
    else if (link->state <= NH_LINK_OPEN && link->unanswered)
        fail(link, io, NH_FAULT_SILENT, "a spare link timed out: no answer in %u s", seconds);
    nh_link_close(link);
}

/* Time spent not reading is not the peer's silence, and an unfinished record earns some more. */
static uint64_t silence_due(const struct nh_link *link)
{
    const uint64_t since =
        link->heard_at > link->listening_since ? link->heard_at : link->listening_since;

    if (link->state < NH_LINK_SPARE || link->state > NH_LINK_CLOSING || !link->reading)
        return NH_NEVER;
    return since + SILENT_PERIODS * keepalive_ms(link) +
           1000 * (uint64_t)(link->in.have / SLOWEST_BYTES_PER_SECOND);
}

static uint64_t sign_of_life_due(const struct nh_link *link)
{
    if (link->state != NH_LINK_SPARE && link->state != NH_LINK_OPEN)
        return NH_NEVER;
    return link->confirmed ? link->sent_at + keepalive_ms(link) : 0;
}

void nh_link_tick(struct nh_link *link, struct nh_link_io *io, bool reading)
{
    if (link->state == NH_LINK_CLOSED)
        return;
    if (reading && !link->reading)
        link->listening_since = io->now;
    link->reading = reading;
    close_if_ended(link, io);
    if (io->now >= link->deadline)
        miss_deadline(link, io);
    if (io->now >= silence_due(link)) {
        if (link->state != NH_LINK_CLOSING)
            fail(link, io, NH_FAULT_SILENT, "the link timed out: silent for %u s",
                 SILENT_PERIODS * (unsigned)link->agreed.keepalive);
        nh_link_close(link);
    }
    if (io->now >= sign_of_life_due(link))
        send_sign_of_life(link, io);
}

uint64_t nh_link_due(const struct nh_link *link)
{
    if (link->state == NH_LINK_CLOSED)
        return NH_NEVER;
    return earlier(link->deadline, earlier(silence_due(link), sign_of_life_due(link)));
}

void nh_link_wipe(struct nh_link *link)
{
    const bool had_keys = link->out.cipher != NULL;

    free_handshake(link);
    nh_reader_wipe(&link->in);
    sodium_memzero(link, sizeof *link);
    if (had_keys) {
        nh_aead_forget();
        nh_clear_registers();
        sodium_stackzero(STACK_USED_BYTES);
    }
}
