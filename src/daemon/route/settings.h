/* What the command line of a server, a client or a pipe asks for. It is a value: options.c makes
 * it, and nothing changes it afterwards, so any thread may read it. Its strings are those of
 * the command line. */
#ifndef NHKEX_DAEMON_SETTINGS_H
#define NHKEX_DAEMON_SETTINGS_H

#include "channel/key.h"
#include "channel/link.h"
#include "daemon/net/address.h"

#define MAX_WORKERS 256
#define SERVER_NAME "server" /* of a client's only peer */

enum mode { MODE_SERVER, MODE_CLIENT, MODE_PIPE };
enum verbosity { LOG_QUIET, LOG_NORMAL, LOG_VERBOSE };
enum entrance_kind { ENTRANCE_LINKS, ENTRANCE_USERS, ENTRANCE_SOCKS };

/* One --key, --identity or --peer. */
struct key_setting {
    enum key_kind kind;
    const char *path;
    bool is_directory;
    bool is_pipe; /* so it can be read only once */
};

/* One --target or --expose. */
struct target_setting {
    char service[NH_MAX_SERVICE_BYTES + 1];
    struct address address;
    bool proxy_protocol;
};

/* One --allow. For SERVICE.PEER, all three are patterns. */
struct rule_setting {
    char service[NH_MAX_NAME_BYTES + 1];
    char exposer[NH_MAX_NAME_BYTES + 1]; /* empty for a target of the server */
    const char *caller;
};

/* One option as it was given, to tell what a new command line changes. */
struct given_option {
    const char *name, *value; /* empty if it takes none */
    bool can_change;
};

/* One --listen, --publish or --socks. */
struct entrance_setting {
    enum entrance_kind kind;
    const char *option;
    struct address address;
    int inherited; /* how many sockets a service manager passes in place of the address */

    /* Where its users go. With no name, that is the other end of the tunnel. */
    char service[NH_MAX_SERVICE_BYTES + 1];
    char peer[NH_MAX_NAME_BYTES + 1];
};

/* Where agreed keys go. */
struct key_feed_setting {
    const char *path;    /* NULL without a key feed; a directory, unless there is only one peer */
    const char *program; /* or NULL */
    uint64_t rekey_ms;
};

struct settings {
    enum mode mode;
    struct key_setting *keys;
    struct target_setting *targets;
    struct rule_setting *rules;
    struct entrance_setting *entrances;
    struct given_option *given;
    size_t key_count, target_count, rule_count, entrance_count, given_count;
    bool has_one_peer;

    struct nh_link_settings link; /* with no instance */
    struct key_feed_setting key_feed;
    unsigned spare;

    /* A client's and a pipe's. */
    struct address server;
    const nhkex_scheme *scheme;
    struct entrance_setting pipe; /* with no address */

    enum verbosity verbosity;
    const char *stats_path, *control_path;
    uint64_t drain_ms;
    unsigned max_connections, workers; /* 0 leaves the choice to the daemon */
    bool check_only;
    int inherited; /* sockets, from a service manager */

    /* Of those that a reload has made. */
    char *words;
    const struct settings *previous;
};

static inline bool is_server(const struct settings *settings)
{
    return settings->mode == MODE_SERVER;
}

const struct target_setting *settings_target(const struct settings *settings, const char *service);

/* A target without a rule is open to all, but a service of another peer to nobody. */
bool settings_have_rule(const struct settings *settings, const char *service);
bool settings_allow(const struct settings *settings, const char *service, const char *caller);
bool settings_allow_join(const struct settings *settings, const char *service, const char *exposer,
                         const char *caller);

bool settings_have_key_directory(const struct settings *settings);
void settings_free(struct settings *settings);

#endif
