/* Simulated TCP. The daemon reaches it through its usual system calls, which the linker diverts
 * here (see mk/simulation.mk), and the scripted users and targets through these functions. */
#ifndef NHKEX_SIMULATION_NETWORK_H
#define NHKEX_SIMULATION_NETWORK_H

#include "machine.h"

#include <netinet/in.h>

#define SERVER_ADDRESS 0xc0000201 /* 192.0.2.1 */
#define SERVER_ADDRESS_TEXT "192.0.2.1"

struct sock {
    struct host *host;
    struct sockaddr_in local, remote;
    struct sock *peer;

    /* Either a process holds it, or a script does. */
    struct process *owner;
    struct watch *watch;
    void (*notify)(struct sock *);
    void *script;

    /* Faults of this connection's packets from this end. */
    uint64_t stalled_until;
    enum { PATH_KNOWN, PATH_LOST, PATH_RESETS } path;

    /* Private. */
    enum { SOCK_NEW, SOCK_LISTENING, SOCK_CONNECTING, SOCK_OPEN, SOCK_DEAD } state;
    int error;
    struct list node, queue_node,
        queue; /* a listener's queue has those that it has yet to accept */
    struct sock *listener;
    bool is_closed, is_shut, has_end, resets_on_close, is_notified, awaits_resend;
    uint64_t unacked_limit, resend_delay;
    struct list unacked;
    size_t unacked_bytes;
    uint64_t sent_count, received_count; /* of segments */
    uint8_t *inbox;
    size_t inbox_len;
};

extern struct host *server_host;
extern uint64_t links_dialled; /* connections that have reached the server from another host */

struct sock *sock_new(struct host *host, void (*notify)(struct sock *), void *script);
void sock_listen(struct sock *sock, unsigned port);
struct sock *sock_accept(struct sock *listener); /* or NULL */
void sock_connect(struct sock *sock, uint32_t address, unsigned port);

/* Errors are negative errno values. */
ssize_t sock_send(struct sock *sock, const void *bytes, size_t len);
ssize_t sock_receive(struct sock *sock, void *bytes, size_t size, bool peeks);
int sock_shutdown(struct sock *sock);
void sock_close(struct sock *sock, bool resets);

/* Closes its sockets, as the kernel does. */
void process_kill(struct process *process);

/* Its sockets vanish without a word. Each script is told, and finds `is_off` set. */
void host_power_off(struct host *host);

/* Those of its connections to other hosts that exist now. */
#define EACH_LINK_OF(link, near)                                                                   \
    LIST_EACH (node, &(near)->sockets)                                                             \
        for (struct sock *link = CONTAINER_OF(node, struct sock, node); /* NOLINT */               \
             (link) && (link)->peer && (link)->peer->host != (near); (link) = NULL)

#endif
