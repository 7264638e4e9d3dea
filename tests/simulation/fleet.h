/* One server and its boards, each running the daemon's real route, stream and channel code. */
#ifndef NHKEX_SIMULATION_FLEET_H
#define NHKEX_SIMULATION_FLEET_H

#include "daemon/route/client.h"
#include "daemon/route/entrance.h"
#include "daemon/workers.h"
#include "network.h"

/* Boards offer `web`, and use the server's `db`. The first few also have a published port. */
enum { LINK_PORT = 7000, SOCKS_PORT = 1080, FIRST_PUBLISHED_PORT = 8000, PUBLISHED_BOARDS = 3 };
enum { WEB_PORT = 80, DB_PORT = 5432, FIRST_JOINED_PORT = 6000 };

struct daemon {
    struct process process;
    struct site *site;
    struct workers workers;
    struct client client;   /* a server uses only the router in it */
    unsigned turns_awaited; /* by reloads */
    uint64_t drain_deadline;
};

/* What the key feed has put on one disk for one peer. */
struct key_slot {
    uint8_t key[KEY_BYTES];
    bool is_set;
};

/* A host, and how its daemon is started. */
struct site {
    struct host *host;
    struct board *board;                              /* NULL for the server */
    const struct settings *settings, *other_settings; /* a reload may swap them */
    unsigned descriptors;
    struct daemon *daemon; /* NULL while none runs */
    struct sock *target;   /* listens, unless it is NULL */
    bool disk_is_full, hook_fails;
    uint64_t hook_time;
    struct key_slot agreed; /* a board's */
    uint64_t moved_at;      /* when all its connections were last lost, unknown to the server */
};

struct board {
    char name[20];
    unsigned index;
    struct site site, *twin; /* the second is a second client under its name, or NULL */

    /* Its keys are numbered. The server has those from `oldest_key` to `newest_key`. */
    unsigned key, oldest_key, newest_key;
    bool is_revoked;
    uint64_t revoked_at; /* when the reload that revoked it returned, or 0 */
    struct key_slot agreed_at_server;

    bool is_sheltered; /* no fault touches it, so it must stay online and be served */
    bool has_been_online;
    bool log_says_online;
};

struct fleet {
    struct site server;
    struct board *boards;
    unsigned board_count;
    bool is_narrowed;       /* the server lets boards reach only the first one */
    bool server_is_steady;  /* no fault touches the server */
    bool is_large;          /* so a recount after each step would take too long */
    uint64_t keys_prepared; /* by the boards */
    uint64_t last_full_at;  /* when the server last had no room for a sheltered user */
};

extern struct fleet fleet;

/* Parses options that are separated by blanks, and adds those that name the server and the keys. */
const struct settings *server_settings(const char *format, ...) PRINTF_LIKE(1);
const struct settings *board_settings(const char *format, ...) PRINTF_LIKE(1);

/* Makes the sites, and starts no daemon. The boards still need their settings. */
void fleet_init(unsigned board_count, const struct settings *settings, unsigned descriptors);
struct site *add_twin(struct board *board);

void daemon_start(struct site *site);
void daemon_reload(struct site *site);
void daemon_drain(struct site *site); /* it ends by itself */
void daemon_kill(struct site *site);

static inline struct router *router_of(const struct site *site)
{
    return site->daemon ? &site->daemon->client.router : NULL;
}

/* The server's record of the board, or NULL. */
struct peer *peer_of(const struct board *board);
bool has_line(const struct board *board);

#endif
