#include "visits.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_VISITS = 50000,
    PROXY_HEADER_BYTES = 28,
    AT_SOURCE = 16,
    AT_SOURCE_PORT = 24,
    NUMBER_BYTES = 4
};

/* A target's end of one stream. */
struct served {
    struct site *site;
    struct visit *visit; /* NULL until its first bytes have named it */
    size_t received, sent;
    bool has_end;
};

static struct visit *visits[MOST_VISITS], *by_port[UINT16_MAX + 1];
static unsigned visit_count, forward_visits, forward_dials;

/* A request starts with its visit's number. */
static uint8_t byte_at(const struct visit *visit, size_t offset)
{
    return (uint8_t)(offset < NUMBER_BYTES ? visit->number >> 8 * offset
                                           : visit->number + offset + offset / 251);
}

/* Returns false if the socket has failed. */
static bool send_rest(struct sock *sock, const struct visit *visit, size_t *sent, size_t total)
{
    uint8_t bytes[16384];

    while (*sent < total) {
        const size_t len = earlier(sizeof bytes, total - *sent);

        for (size_t i = 0; i < len; i++)
            bytes[i] = byte_at(visit, *sent + i);

        const ssize_t taken = sock_send(sock, bytes, len);

        if (taken < 0)
            return taken == -EAGAIN;
        *sent += (size_t)taken;
    }
    return true;
}

/* Returns what ended the reading: 0 for a clean end, or an error. */
static ssize_t receive_all(struct sock *sock, const struct visit *visit, size_t *received,
                           size_t total)
{
    uint8_t bytes[16384];
    ssize_t len;

    while ((len = sock_receive(sock, bytes, sizeof bytes, false)) > 0)
        for (ssize_t i = 0; i < len; i++, ++*received)
            REQUIRE(*received < total && bytes[i] == byte_at(visit, *received),
                    "byte %zu of user %u's stream is wrong", *received, visit->number);
    return len;
}

static void require_not_revoked(const struct visit *visit)
{
    REQUIRE(!visit->board->revoked_at || visit->started_at < visit->board->revoked_at,
            "user %u was served, though %s had been revoked", visit->number, visit->board->name);
    REQUIRE(!visit->caller || !visit->caller->revoked_at ||
                visit->started_at < visit->caller->revoked_at,
            "user %u was served, though its own board had been revoked", visit->number);
}

/* Targets. */

static void identify(struct served *served, struct visit *visit)
{
    REQUIRE(visit && visit->board == (served->site->board ? served->site->board : visit->board),
            "a user has reached the wrong target, on %s", served->site->host->name);
    REQUIRE(!visit->dialled_at, "user %u of %s reached its target twice, first at %.3f s",
            visit->number, visit->board->name, (double)visit->dialled_at / SECOND);
    require_not_revoked(visit);
    served->visit = visit;
    visit->dialled_at = now;
    visit->served_by = served->site->host;
}

/* A board's target knows a user of the server by the PROXY header. All others send their number. */
static ssize_t read_name(struct sock *sock, struct served *served)
{
    const size_t header_len = served->site->board ? PROXY_HEADER_BYTES : 0;
    uint8_t bytes[PROXY_HEADER_BYTES + NUMBER_BYTES] = {0};
    const ssize_t len = sock_receive(sock, bytes, header_len + NUMBER_BYTES, true);
    const bool is_local = header_len > 0 && bytes[AT_SOURCE] == IN_LOOPBACKNET;
    unsigned number;

    if (len < (ssize_t)(header_len + (is_local ? 0 : NUMBER_BYTES)))
        return len > 0 && !sock->has_end && sock->state != SOCK_DEAD ? -EAGAIN
               : len > 0                                             ? -ECONNRESET
                                                                     : len;
    memcpy(&number, bytes + header_len, sizeof number);
    if (header_len > 0)
        sock_receive(sock, bytes, header_len, false);
    identify(served, is_local ? by_port[bytes[AT_SOURCE_PORT] << 8 | bytes[AT_SOURCE_PORT + 1]]
                              : visits[number % MOST_VISITS]);
    return len;
}

static void serve(struct sock *sock)
{
    struct served *served = sock->script;

    if (sock->host->is_off)
        return;

    ssize_t status = served->visit ? 1 : read_name(sock, served);
    const struct visit *visit = served->visit;

    if (visit && !served->has_end)
        status = receive_all(sock, visit, &served->received, visit->request_len);
    if (status == 0 && visit)
        REQUIRE(visit->has_left && served->received == visit->request_len,
                "user %u's cut request looks whole to its target", visit->number);
    served->has_end |= status == 0;
    if ((status < 0 && status != -EAGAIN) ||
        (visit && served->received == visit->request_len &&
         !send_rest(sock, visit, &served->sent, visit->answer_len)))
        sock_close(sock, true);
    else if (served->has_end && (!visit || served->sent == visit->answer_len))
        sock_close(sock, false);
}

static void accept_users(struct sock *listener)
{
    for (struct sock *sock; (sock = sock_accept(listener));) {
        struct served *served = allocate(sizeof *served);

        served->site = listener->script;
        forward_dials += !served->site->board;
        REQUIRE(forward_dials <= forward_visits,
                "the server's target has had more dials than users");
        sock->script = served;
        sock->notify = serve;
        serve(sock);
    }
}

void target_start(struct site *site)
{
    if (site->target && !site->target->is_closed)
        return;
    site->target = sock_new(site->host, accept_users, site);
    sock_listen(site->target, site->board ? WEB_PORT : DB_PORT);
}

void target_stop(struct site *site)
{
    if (site->target && !site->target->is_closed)
        sock_close(site->target, true);
    site->target = NULL;
}

/* Users. */

static void finish(struct visit *visit, bool is_whole, const char *why)
{
    const bool server_was_full = fleet.last_full_at >= visit->started_at;

    trace("user %u of %s: %s", visit->number, visit->board->name, why);
    visit->result = is_whole ? WHOLE : FAILED;
    sock_close(visit->sock, !is_whole);
    REQUIRE(is_whole || !visit->must_succeed || server_was_full,
            "user %u of %s, who came at %.3f s, was not served: %s", visit->number,
            visit->board->name, (double)visit->started_at / SECOND, why);
}

/* Returns whether the proxy has reported success. */
static bool get_through_proxy(struct visit *visit)
{
    uint8_t request[64] = {5, 1, 0, 5, 1, 0, 3};

    if (visit->reply_len == sizeof visit->reply)
        return true;
    request[7] = (uint8_t)sprintf((char *)request + 8, "web.%s", visit->board->name);
    if (!visit->has_asked)
        visit->has_asked = sock_send(visit->sock, request, 8 + request[7] + 2) != -EAGAIN;

    ssize_t len;

    do {
        len = sock_receive(visit->sock, visit->reply + visit->reply_len,
                           sizeof visit->reply - visit->reply_len, false);
        visit->reply_len += len > 0 ? (size_t)len : 0;
    } while (len > 0 && visit->reply_len < sizeof visit->reply);
    if (len == -EAGAIN)
        return false;
    if (len > 0 && visit->reply[3] == 0) {
        REQUIRE(visit->dialled_at, "SOCKS told user %u of success, but no target had accepted",
                visit->number);
        return true;
    }
    finish(visit, false, "refused by SOCKS");
    return false;
}

static void use(struct sock *sock)
{
    struct visit *visit = sock->script;

    if (sock->host->is_off) {
        visit->result = FAILED;
        return;
    }
    if (visit->route == SOCKS && !get_through_proxy(visit))
        return;

    const ssize_t status = receive_all(sock, visit, &visit->received, visit->answer_len);

    if (status == 0)
        REQUIRE(visit->has_left && visit->received == visit->answer_len,
                "user %u's cut answer looks whole", visit->number);
    if (status != -EAGAIN || !send_rest(sock, visit, &visit->sent, visit->request_len)) {
        finish(visit, status == 0, status == 0 ? "whole" : "reset");
        return;
    }
    if (visit->sent < visit->request_len)
        return;
    if (visit->received == visit->answer_len && !visit->answered_at) {
        visit->answered_at = now;
        after(visit->hold, visit_leave, visit);
    }
    if (visit->is_leaving && !visit->has_left)
        visit->has_left = sock_shutdown(sock) == 0;
}

struct visit *visit_start(struct visit plan)
{
    struct visit *visit = allocate(sizeof *visit);
    const unsigned ports[] = {[FORWARD] = DB_PORT,
                              [PUBLISHED] = FIRST_PUBLISHED_PORT + plan.board->index,
                              [SOCKS] = SOCKS_PORT,
                              [JOINED] = FIRST_JOINED_PORT + plan.board->index};
    struct host *host = plan.route == FORWARD ? plan.board->site.host
                        : plan.caller         ? plan.caller->site.host
                                              : server_host;

    REQUIRE(visit_count < MOST_VISITS, "there are too many users");
    *visit = plan;
    visit->number = visit_count;
    visit->started_at = now;
    if (plan.route == FORWARD && plan.request_len == 0)
        visit->answer_len = 0;
    visits[visit_count++] = visit;
    visit->sock = sock_new(host, use, visit);
    sock_connect(visit->sock, INADDR_LOOPBACK, ports[plan.route]);
    forward_visits += plan.route == FORWARD;
    if (host == server_host)
        by_port[ntohs(visit->sock->local.sin_port)] = visit;
    trace("user %u of %s comes %s", visit->number, plan.board->name,
          plan.route == FORWARD ? "forward"
          : plan.caller         ? plan.caller->name
                                : "in reverse");
    return visit;
}

void visit_leave(void *subject)
{
    struct visit *visit = subject;

    visit->is_leaving = true;
    if (visit->result == PENDING)
        use(visit->sock);
}

void visit_reset(void *subject)
{
    struct visit *visit = subject;

    visit->must_succeed = false;
    if (visit->result == PENDING)
        finish(visit, false, "gave up");
}

void visits_release(void)
{
    for (unsigned i = 0; i < visit_count; i++)
        visit_leave(visits[i]);
}

void visits_require_ended(void)
{
    for (unsigned i = 0; i < visit_count; i++)
        REQUIRE(visits[i]->result != PENDING, "user %u of %s, who came at %.3f s, still hangs", i,
                visits[i]->board->name, (double)visits[i]->started_at / SECOND);
}
