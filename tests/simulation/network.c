/* Each write is one segment. Segments are acknowledged, and sent again after a growing delay if one
 * was lost. A sender knows of a loss, so a long queue causes no needless copies. */
#include "network.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

enum { WINDOW_BYTES = 65536, PACKET_BYTES = 1448, HEADER_BYTES = 52, LOOPBACK_DELAY = 20 };
enum { FIRST_FD = 1 << 24 }; /* a call that is not diverted finds no such descriptor */

#define FIRST_RESEND (200 * MS)
#define LONGEST_RESEND (120 * SECOND)
#define GIVE_UP (924 * SECOND)

enum kind { SYN, DATA, FIN, ACK, RST };

struct segment {
    struct list node;
    enum kind kind;
    uint64_t number, first_sent;
    size_t len;
    uint8_t bytes[];
};

struct packet {
    struct sock *from;
    enum kind kind;
    uint64_t number;
};

struct host *server_host;
uint64_t links_dialled;

static struct sock **descriptors;
static size_t descriptor_count;

/* Telling the holder. */

static void run_script(void *subject)
{
    struct sock *sock = subject;

    sock->is_notified = false;
    if (!sock->is_closed && sock->notify)
        sock->notify(sock);
}

static bool has_room(const struct sock *sock)
{
    return sock->unacked_bytes + (sock->peer ? sock->peer->inbox_len : 0) < WINDOW_BYTES;
}

/* As an edge of epoll, which reports all that holds by then. */
static void notify(struct sock *sock)
{
    struct watch *watch = sock->watch;
    const bool is_dead = sock->state == SOCK_DEAD;

    if (watch) {
        watch->failed |= sock->error != 0;
        watch->ended |= sock->has_end || is_dead;
        watch->readable |= sock->inbox_len > 0 || watch->ended || !list_is_empty(&sock->queue);
        watch->writable |= is_dead || (sock->state == SOCK_OPEN && has_room(sock));
        task_schedule(watch->task);
    } else if (sock->notify && !sock->is_notified) {
        sock->is_notified = true;
        after(LOOPBACK_DELAY, run_script, sock);
    }
}

static void forget_segment(struct sock *sock)
{
    struct segment *segment = CONTAINER_OF(sock->unacked.next, struct segment, node);

    sock->unacked.next = segment->node.next;
    sock->unacked.next->prev = &sock->unacked;
    sock->unacked_bytes -= segment->len;
    free(segment);
}

static void die(struct sock *sock, int error)
{
    sock->state = SOCK_DEAD;
    sock->error = error;
    while (!list_is_empty(&sock->unacked))
        forget_segment(sock);
    if (sock->is_closed)
        list_remove(&sock->node);
    notify(sock);
}

/* Packets. */

static void arrive(void *subject);

static struct host *destination_of(const struct sock *sock)
{
    if (sock->peer)
        return sock->peer->host;
    return ntohl(sock->remote.sin_addr.s_addr) == SERVER_ADDRESS ? server_host : sock->host;
}

/* The client's host, or NULL on loopback. */
static struct host *path_of(const struct sock *sock)
{
    struct host *far = destination_of(sock);

    if (far == sock->host)
        return NULL;
    return far == server_host ? sock->host : far;
}

static void emit(struct sock *from, enum kind kind, uint64_t number, size_t len)
{
    struct packet *packet = allocate(sizeof *packet);
    struct host *path = path_of(from);
    const size_t size = len + HEADER_BYTES * (1 + len / PACKET_BYTES);
    uint64_t delay = LOOPBACK_DELAY;

    *packet = (struct packet){from, kind, number};
    if (path) {
        uint64_t *free_at = &path->free_at[from->host == server_host ? DOWN : UP];

        *free_at = (*free_at > now ? *free_at : now) +
                   (path->bytes_per_second ? size * SECOND / path->bytes_per_second : 0);
        delay = *free_at - now + path->delay;
        path->traffic += size;
    }
    after(delay, arrive, packet);
}

static bool is_lost(const struct sock *from)
{
    const struct host *path = path_of(from), *to = destination_of(from);

    return path && (now < from->stalled_until || from->path == PATH_LOST || to->is_off ||
                    now < to->asleep_until || now < from->host->asleep_until ||
                    now < path->stalled_until[to == server_host ? UP : DOWN]);
}

/* TCP sends only one packet after a timeout, and the rest once that has got through. */
static void resend(void *subject)
{
    struct sock *sock = subject;

    sock->awaits_resend = false;
    LIST_EACH (node, &sock->unacked) {
        const struct segment *segment = CONTAINER_OF(node, struct segment, node);

        if (is_lost(sock)) {
            emit(sock, segment->kind, segment->number, earlier(segment->len, PACKET_BYTES));
            return;
        }
        emit(sock, segment->kind, segment->number, segment->len);
    }
}

static void plan_resend(struct sock *sock)
{
    const struct host *path = path_of(sock);
    const uint64_t first = sock->state == SOCK_CONNECTING ? SECOND : FIRST_RESEND + path->delay;

    if (sock->awaits_resend)
        return;
    sock->awaits_resend = true;
    sock->resend_delay =
        sock->resend_delay ? earlier(2 * sock->resend_delay, LONGEST_RESEND) : first;
    after(sock->resend_delay, resend, sock);
}

/* TCP_USER_TIMEOUT, or the kernel's own patience. */
static void check_unacked(void *subject)
{
    struct sock *sock = subject;

    if (list_is_empty(&sock->unacked))
        return;

    const uint64_t age = now - CONTAINER_OF(sock->unacked.next, struct segment, node)->first_sent;

    if (age >= (sock->unacked_limit ? sock->unacked_limit : GIVE_UP))
        die(sock, ETIMEDOUT);
}

static void queue_segment(struct sock *sock, enum kind kind, const void *bytes, size_t len)
{
    struct segment *segment = allocate(sizeof *segment + len);

    *segment =
        (struct segment){.kind = kind, .number = sock->sent_count++, .first_sent = now, .len = len};
    memcpy(segment->bytes, bytes, len);
    list_init(&segment->node);
    list_append(&sock->unacked, &segment->node);
    sock->unacked_bytes += len;
    emit(sock, kind, segment->number, len);
    if (sock->unacked_limit)
        after(sock->unacked_limit, check_unacked, sock);
}

static struct sock *find_listener(struct host *host, in_port_t port)
{
    LIST_EACH (node, &host->listeners)
        if (CONTAINER_OF(node, struct sock, node)->local.sin_port == port)
            return CONTAINER_OF(node, struct sock, node);
    return NULL;
}

/* Without a listener, the new socket is dead from the start, and so answers with a reset. */
static void answer_syn(struct sock *from)
{
    struct sock *sock = sock_new(destination_of(from), NULL, NULL);

    sock->local = from->remote;
    sock->remote = from->local;
    sock->peer = from;
    from->peer = sock;
    sock->listener = find_listener(sock->host, sock->local.sin_port);
    sock->state = sock->listener ? SOCK_CONNECTING : SOCK_DEAD;
    if (!sock->listener) {
        list_remove(&sock->node);
        return;
    }
    sock->resets_on_close = sock->listener->resets_on_close;
    queue_segment(sock, SYN, "", 0);
    links_dialled += sock->host != from->host;
}

static void take_ack(struct sock *sock, uint64_t count)
{
    const bool was_full = !has_room(sock);

    while (!list_is_empty(&sock->unacked) &&
           CONTAINER_OF(sock->unacked.next, struct segment, node)->number < count) {
        forget_segment(sock);
        sock->resend_delay = 0;
    }
    if (sock->state == SOCK_CONNECTING && sock->listener) {
        sock->state = SOCK_OPEN;
        if (sock->listener->is_closed) {
            sock_close(sock, true);
            return;
        }
        list_append(&sock->listener->queue, &sock->queue_node);
        notify(sock->listener);
    } else if (was_full) {
        notify(sock);
    } else if (sock->is_closed && list_is_empty(&sock->unacked)) {
        die(sock, 0);
    }
}

static void take_segment(struct sock *sock, const struct segment *segment)
{
    sock->received_count++;
    if (segment->kind == SYN && !sock->listener)
        sock->state = SOCK_OPEN;
    sock->has_end |= segment->kind == FIN;
    if (segment->kind == DATA && sock->is_closed) {
        die(sock, 0);
    } else if (segment->kind == DATA) {
        sock->inbox = realloc(sock->inbox, sock->inbox_len + segment->len);
        REQUIRE(sock->inbox, "out of memory");
        memcpy(sock->inbox + sock->inbox_len, segment->bytes, segment->len);
        sock->inbox_len += segment->len;
    }
    notify(sock);
}

static void deliver(const struct packet *packet)
{
    struct sock *from = packet->from, *to = from->peer;

    if (packet->kind == RST) {
        if (to->state != SOCK_DEAD)
            die(to, to->state == SOCK_CONNECTING ? ECONNREFUSED : ECONNRESET);
        return;
    }
    if (packet->kind == ACK) {
        if (to->state != SOCK_DEAD)
            take_ack(to, packet->number);
        return;
    }
    if (packet->number > to->received_count && to->state != SOCK_DEAD) {
        plan_resend(from);
        return;
    }
    LIST_EACH (node, &from->unacked) {
        const struct segment *segment = CONTAINER_OF(node, struct segment, node);

        if (to->state != SOCK_DEAD && segment->number == packet->number &&
            segment->number == to->received_count)
            take_segment(to, segment);
    }
    emit(to, to->state == SOCK_DEAD ? RST : ACK, to->received_count, 0);
}

static void arrive(void *subject)
{
    const struct packet packet = *(struct packet *)subject;
    struct sock *from = packet.from;
    struct sock *sender = packet.kind == ACK || packet.kind == RST ? from->peer : from;

    free(subject);
    if (from->state == SOCK_DEAD && packet.kind != RST && packet.kind != ACK)
        return;
    if (is_lost(from)) {
        if (sender) {
            check_unacked(sender);
            plan_resend(sender);
        }
        return;
    }
    if (from->path == PATH_RESETS) {
        if (from->state != SOCK_DEAD)
            die(from, ECONNRESET);
        return;
    }
    if (!from->peer && packet.kind == SYN)
        answer_syn(from);
    if (from->peer)
        deliver(&packet);
}

/* Sockets. */

struct sock *sock_new(struct host *host, void (*tell)(struct sock *), void *script)
{
    struct sock *sock = allocate(sizeof *sock);

    *sock = (struct sock){.host = host, .notify = tell, .script = script};
    list_init(&sock->node);
    list_init(&sock->queue_node);
    list_init(&sock->queue);
    list_init(&sock->unacked);
    list_append(&host->sockets, &sock->node);
    return sock;
}

static struct sockaddr_in make_address(uint32_t address, unsigned port)
{
    return (struct sockaddr_in){AF_INET, htons((uint16_t)port), {htonl(address)}, {0}};
}

void sock_listen(struct sock *sock, unsigned port)
{
    sock->state = SOCK_LISTENING;
    sock->local.sin_port = htons((uint16_t)port);
    list_append(&sock->host->listeners, &sock->node);
}

struct sock *sock_accept(struct sock *listener)
{
    if (list_is_empty(&listener->queue))
        return NULL;

    struct sock *sock = CONTAINER_OF(listener->queue.next, struct sock, queue_node);

    list_remove(&sock->queue_node);
    return sock;
}

void sock_connect(struct sock *sock, uint32_t address, unsigned port)
{
    struct host *host = sock->host;

    host->last_port = host->last_port < 10000 ? 10000 : (uint16_t)(host->last_port + 1);
    sock->local =
        make_address(address == SERVER_ADDRESS ? host->address : address, host->last_port);
    sock->remote = make_address(address, port);
    sock->state = SOCK_CONNECTING;
    queue_segment(sock, SYN, "", 0);
}

/* The kernel reports an error once. */
static int take_error(struct sock *sock)
{
    const int error = sock->error;

    sock->error = 0;
    return error;
}

ssize_t sock_send(struct sock *sock, const void *bytes, size_t len)
{
    if (sock->state == SOCK_DEAD || sock->is_shut)
        return sock->error ? -take_error(sock) : -EPIPE;
    if (sock->state != SOCK_OPEN || !has_room(sock))
        return -EAGAIN;
    len = earlier(len, WINDOW_BYTES - sock->unacked_bytes - sock->peer->inbox_len);
    queue_segment(sock, DATA, bytes, len);
    return (ssize_t)len;
}

ssize_t sock_receive(struct sock *sock, void *bytes, size_t size, bool peeks)
{
    const size_t len = earlier(size, sock->inbox_len);

    if (len == 0 && !sock->has_end && sock->state != SOCK_DEAD)
        return -EAGAIN;
    if (len == 0)
        return sock->has_end ? 0 : -take_error(sock);
    memcpy(bytes, sock->inbox, len);
    if (peeks)
        return (ssize_t)len;
    if (!has_room(sock->peer))
        notify(sock->peer);
    sock->inbox_len -= len;
    memmove(sock->inbox, sock->inbox + len, sock->inbox_len);
    if (sock->peer->watch)
        sock->peer->watch->writable |= has_room(sock->peer);
    if (sock->inbox_len == 0) {
        free(sock->inbox);
        sock->inbox = NULL;
    }
    return (ssize_t)len;
}

int sock_shutdown(struct sock *sock)
{
    if (sock->state != SOCK_OPEN)
        return -ENOTCONN;
    if (!sock->is_shut)
        queue_segment(sock, FIN, "", 0);
    sock->is_shut = true;
    return 0;
}

void sock_close(struct sock *sock, bool resets)
{
    sock->is_closed = true;
    sock->watch = NULL;
    for (struct sock *queued; (queued = sock_accept(sock));) {
        queued->is_closed = true;
        emit(queued, RST, 0, 0);
        die(queued, 0);
    }
    if (sock->state == SOCK_OPEN && !resets && sock->inbox_len == 0) {
        sock_shutdown(sock);
        if (!list_is_empty(&sock->unacked))
            return;
    } else if (sock->state == SOCK_OPEN) {
        emit(sock, RST, 0, 0);
    }
    die(sock, 0);
}

static void close_all(struct list *sockets, const struct process *process)
{
    LIST_EACH (node, sockets) {
        struct sock *sock = CONTAINER_OF(node, struct sock, node);

        if (sock->owner == process && !sock->is_closed)
            sock_close(sock, sock->resets_on_close);
    }
}

void process_kill(struct process *process)
{
    process->is_dead = true;
    close_all(&process->host->listeners, process);
    close_all(&process->host->sockets, process);
}

void host_power_off(struct host *host)
{
    host->is_off = true;
    LIST_EACH (node, &host->listeners)
        list_append(&host->sockets, node);
    LIST_EACH (node, &host->sockets) {
        struct sock *sock = CONTAINER_OF(node, struct sock, node);

        if (!sock->is_closed && sock->notify && sock->state != SOCK_LISTENING)
            sock->notify(sock);
        sock->is_closed = true;
        sock->watch = NULL;
        die(sock, 0);
    }
}

/* The daemon's side. */

static struct sock *sock_at(int fd)
{
    struct sock *sock = descriptors[fd - FIRST_FD];

    REQUIRE(!sock->is_closed && sock->owner == running, "%s used a descriptor that it lacks",
            running->host->name);
    return sock;
}

static int give_descriptor(struct sock *sock)
{
    if ((descriptor_count & (descriptor_count + 1)) == 0)
        descriptors = realloc(descriptors, 2 * (descriptor_count + 1) * sizeof(struct sock *));
    REQUIRE(descriptors, "out of memory");
    descriptors[descriptor_count] = sock;
    sock->owner = running;
    running->descriptors++;
    return FIRST_FD + (int)descriptor_count++;
}

static ssize_t as_result(ssize_t result)
{
    if (result < 0)
        errno = (int)-result;
    return result < 0 ? -1 : result;
}

int watch_start(struct watch *watch, int fd, struct task *task)
{
    struct sock *sock = sock_at(fd);

    *watch = (struct watch){.fd = fd, .task = task};
    sock->watch = watch;
    notify(sock);
    return 0;
}

void watch_stop(struct watch *watch)
{
    sock_at(watch->fd)->watch = NULL;
    watch->fd = -1;
}

#define DIVERTED(type, name, ...)                                                                  \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)
#define UNUSED __attribute__((unused))

DIVERTED(int, socket, UNUSED int family, UNUSED int type, UNUSED int protocol)
{
    return give_descriptor(sock_new(running->host, NULL, NULL));
}

DIVERTED(int, bind, int fd, const struct sockaddr_in *address, UNUSED socklen_t len)
{
    sock_at(fd)->local = *address;
    return (int)as_result(find_listener(running->host, address->sin_port) ? -EADDRINUSE : 0);
}

DIVERTED(int, listen, int fd, UNUSED int backlog)
{
    sock_listen(sock_at(fd), ntohs(sock_at(fd)->local.sin_port));
    running->descriptors--;
    return 0;
}

DIVERTED(int, accept4, int fd, struct sockaddr_in *from, UNUSED socklen_t *len, UNUSED int flags)
{
    struct sock *sock = sock_accept(sock_at(fd));

    if (!sock)
        return (int)as_result(-EAGAIN);
    *from = sock->remote;
    return give_descriptor(sock);
}

DIVERTED(int, connect, int fd, const struct sockaddr_in *to, UNUSED socklen_t len)
{
    sock_connect(sock_at(fd), ntohl(to->sin_addr.s_addr), ntohs(to->sin_port));
    return (int)as_result(-EINPROGRESS);
}

DIVERTED(int, getsockname, int fd, struct sockaddr_in *address, UNUSED socklen_t *len)
{
    *address = sock_at(fd)->local;
    return 0;
}

DIVERTED(int, getpeername, int fd, struct sockaddr_in *address, UNUSED socklen_t *len)
{
    *address = sock_at(fd)->remote;
    return (int)as_result(sock_at(fd)->state == SOCK_OPEN ? 0 : -ENOTCONN);
}

DIVERTED(int, getsockopt, int fd, int level, int name, int *value, UNUSED socklen_t *len)
{
    REQUIRE(level == SOL_SOCKET && name == SO_ERROR, "option %d is not simulated", name);
    *value = take_error(sock_at(fd));
    return 0;
}

DIVERTED(int, setsockopt, int fd, int level, int name, const int *value, UNUSED socklen_t len)
{
    struct sock *sock = sock_at(fd);

    if (level == SOL_SOCKET && name == SO_LINGER)
        sock->resets_on_close = *value;
    if (level == IPPROTO_TCP && name == TCP_USER_TIMEOUT) {
        sock->unacked_limit = *value * MS;
        after(sock->unacked_limit, check_unacked, sock);
    }
    return 0;
}

DIVERTED(ssize_t, send, int fd, const void *bytes, size_t len, UNUSED int flags)
{
    return as_result(sock_send(sock_at(fd), bytes, len));
}

DIVERTED(ssize_t, recv, int fd, void *bytes, size_t size, int flags)
{
    return as_result(sock_receive(sock_at(fd), bytes, size, flags & MSG_PEEK));
}

DIVERTED(ssize_t, __recv_chk, int fd, void *bytes, size_t size, UNUSED size_t room, int flags)
{
    return __wrap_recv(fd, bytes, size, flags);
}

DIVERTED(int, shutdown, int fd, UNUSED int how)
{
    return (int)as_result(sock_shutdown(sock_at(fd)));
}

DIVERTED(int, close, int fd)
{
    struct sock *sock = sock_at(fd);

    running->descriptors -= sock->state != SOCK_LISTENING;
    sock_close(sock, sock->resets_on_close);
    return 0;
}
