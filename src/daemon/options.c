#include "daemon/options.h"

#include "core/scheme.h"
#include "daemon/admin/systemd.h"
#include "daemon/route_options.h"

#include <sodium.h>

enum { DAY_SECONDS = 86400, MOST_CONNECTIONS = 10000000, MOST_SPARES = 512 };

#define CIPHER_NAMES "chacha20poly1305, aes256ocb, aes256gcm or aegis256"
#define OPTION(name_, takes_, help_, ...)                                                          \
    {                                                                                              \
        .name = name_, .takes = takes_, .help = help_, __VA_ARGS__                                 \
    }
#define HINT(name_, hint_)                                                                         \
    &(struct opt)                                                                                  \
    {                                                                                              \
        .name = (name_), .hint = (hint_)                                                           \
    }

/* clang-format off */
static struct opt
    listen_at = OPTION("listen", "ADDR", "PORT (loopback), HOST:PORT, [V6]:PORT or unix:PATH"),
    connect_to = OPTION("connect", "ADDR", "the server: HOST:PORT, [V6]:PORT, PORT or unix:PATH", .required = true),
    target = OPTION("target", "[SERVICE=]ADDR", "a service for the clients", .repeats = true),
    expose = OPTION("expose", "[SERVICE=]ADDR", "a service for the server's users", .repeats = true),
    publish = OPTION("publish", "[SERVICE[.PEER]=]ADDR", "where users reach a client's service", .repeats = true),
    socks = OPTION("socks", "ADDR", "a local SOCKS5 proxy to the hosts SERVICE.PEER"),
    service = OPTION("service", "NAME", "the server's service (default: default)"),
    allow = OPTION("allow", "SERVICE=PATTERN", "the peers that may open a service", .repeats = true),
    proxy_protocol = OPTION("proxy-protocol", "SERVICE", "send its target a PROXY v2 header", .repeats = true),
    key = OPTION("key", "FILE", "the shared key from `nhkex keygen`"),
    identity = OPTION("identity", "FILE", "this side's secret, from `nhkex keygen --identity`"),
    peer = OPTION("peer", "FILE", "the server's public key"),
    key_out = OPTION("key-out", "FILE", "agree on keys for another program, and put them there"),
    on_key = OPTION("on-key", "PROGRAM", "run it on the peer's name and each new key's path"),
    rekey = OPTION("rekey", "SECONDS", "how often to agree on a key (default: 120)"),
    scheme = OPTION("scheme", "NAME", "see `nhkex schemes` (default: newhope)"),
    cipher = OPTION("cipher", "NAME", "allow only " CIPHER_NAMES, .repeats = true),
    keepalive = OPTION("keepalive", "SECONDS", "a link fails after three silent periods of this length (default: 25)"),
    handshake_timeout = OPTION("handshake-timeout", "SECONDS", "also for dialling, and for a user's wait (default: 10)"),
    spare = OPTION("spare", "N", "links kept ready for users (default: 1)"),
    drain_timeout = OPTION("drain-timeout", "SECONDS", "for open streams after SIGTERM (default: 30)"),
    max_connections = OPTION("max-connections", "N", "open streams (default: from `ulimit -n`)"),
    workers = OPTION("workers", "N", "threads (default: one per CPU)"),
    stats_file = OPTION("stats-file", "FILE", "keep counters there, for Prometheus"),
    control = OPTION("control", "PATH", "a socket for `nhkexd status` and `nhkexd reload`"),
    check = OPTION("check", NULL, "report every fault in the options and keys, and exit"),
    quiet = OPTION("quiet", NULL, "log only the daemon's own errors", .letter = "q"),
    verbose = OPTION("verbose", NULL, "log every stream", .letter = "v");
/* clang-format on */

#define LINK_OPTS &key, &identity, &peer, &scheme, &cipher, &keepalive, &handshake_timeout
#define SERVICE_OPTS                                                                               \
    &spare, &drain_timeout, &max_connections, &workers, &stats_file, &control, &check
#define LOG_OPTS &quiet, &verbose

static void parse_server(struct notes *faults, int argc, char **argv)
{
    listen_at.required = systemd_socket_count() == 0;
    key.takes = peer.takes = key_out.takes = "PATH";
    key.help = "a shared key, or a directory of NAME.key files";
    peer.help = "a client's public key, or a directory of NAME.pub files";
    key_out.help = "put agreed keys there: a directory, if the clients' keys are in one";
    scheme.help = "one to accept (default: newhope, newhope-simple, mlkem768, mlkem1024)";
    spare.help = "links kept ready for each client (default: 4, or 1 with a directory of keys)";
    identity.repeats = scheme.repeats = true;
    options_read(
        faults, argc, argv,
        (struct opt *[]){&listen_at, &target, &allow, &publish, &socks, &proxy_protocol, &key_out,
                         &on_key, LINK_OPTS, SERVICE_OPTS, LOG_OPTS,
                         HINT("expose", "give it to the client; a server takes --publish"),
                         HINT("connect", "give it to the client; a server takes --target"),
                         HINT("rekey", "give it to the client, which starts each agreement"),
                         HINT("psk", "use --key"), NULL},
        "Runs the end that clients connect to.",
        "nhkexd server --listen 0.0.0.0:7000 --target 22 --key tunnel.key");
}

static void parse_client(struct notes *faults, int argc, char **argv)
{
    listen_at.takes = "[SERVICE=]ADDR";
    listen_at.help = "where users reach a service of the server";
    listen_at.repeats = true;
    options_read(faults, argc, argv,
                 (struct opt *[]){
                     &connect_to, &listen_at, &expose, &proxy_protocol, &key_out, &on_key, &rekey,
                     LINK_OPTS, SERVICE_OPTS, LOG_OPTS,
                     HINT("target", "give it to the server; a client takes --connect, and "
                                    "--listen or --expose"),
                     HINT("publish", "give it to the server; a client takes --expose"),
                     HINT("socks", "give it to the server"), HINT("allow", "give it to the server"),
                     HINT("service", "write --listen SERVICE=ADDR"), HINT("psk", "use --key"),
                     NULL},
                 "Runs the end that connects to the server.",
                 "nhkexd client --listen 2222 --connect server.example:7000 --key tunnel.key");
}

static void parse_pipe(struct notes *faults, int argc, char **argv)
{
    quiet.help = "accepted; a failure is still reported";
    options_read(faults, argc, argv,
                 (struct opt *[]){&connect_to, &service, LINK_OPTS, LOG_OPTS,
                                  HINT("target", "give it to the server; use --service to choose"),
                                  HINT("listen", "use `nhkexd client` for that"),
                                  HINT("psk", "use --key"), NULL},
                 "Carries one stream between standard input and output and a server's target.",
                 "ssh -o ProxyCommand='nhkexd pipe --connect %h:7000 --key tunnel.key' HOST");
}

static void read_key_paths(struct config *config)
{
    struct keyring *keyring = &config->keyring;
    const bool is_server = config->mode == MODE_SERVER;

    if (!identity.count != !peer.count)
        notes_add(&config->notes, NOTE_USAGE, "--%s needs --%s: give both, or only --key",
                  identity.count ? identity.name : peer.name,
                  identity.count ? peer.name : identity.name);
    else if (!key.count && !identity.count)
        notes_add(&config->notes, NOTE_USAGE, "give --key, or --identity and --peer");
    else if (key.count && identity.count && !is_server)
        notes_add(&config->notes, NOTE_USAGE, "give either --key, or --identity and --peer");
    keyring->is_client = !is_server;
    keyring->sources = config_allocate((size_t)identity.count + 2, sizeof *keyring->sources);
    if (key.count)
        keyring_add_source(keyring, KEY_SHARED, key.value);
    for (int i = 0; i < identity.count; i++)
        keyring_add_source(keyring, KEY_IDENTITY, identity.values[i]);
    if (peer.count)
        keyring_add_source(keyring, KEY_PUBLIC, peer.value);
}

static uint8_t read_ciphers(struct config *config)
{
    unsigned bits = 0;

    for (int i = 0; i < cipher.count; i++) {
        const struct nh_cipher *named = nh_cipher_find(cipher.values[i]);

        if (!named)
            notes_add(&config->notes, NOTE_USAGE, "--cipher %s: choose " CIPHER_NAMES,
                      cipher.values[i]);
        else if (nh_cipher_unavailable(named))
            notes_add(&config->notes, NOTE_FAULT, "--cipher %s is not available: %s", named->name,
                      nh_cipher_unavailable(named));
        else
            bits |= named->bit;
    }
    return (uint8_t)(bits ? bits : nh_ciphers_available());
}

static void read_link_settings(struct config *config)
{
    static const char *const default_schemes[] = {"newhope", "newhope-simple", "mlkem768",
                                                  "mlkem1024"};
    struct nh_link_settings *link = &config->route.link;
    const char *const *schemes = scheme.count ? scheme.values : default_schemes;
    const size_t count =
        scheme.count ? (size_t)scheme.count : sizeof default_schemes / sizeof *default_schemes;

    for (size_t i = 0; i < count; i++) {
        const nhkex_scheme *named = option_read_scheme(&config->notes, schemes[i]);

        if (named)
            link->takes_scheme[named->id] = true;
        if (i == 0)
            config->route.scheme = named;
    }
    link->takes_use[NH_USE_FORWARD] = target.count || key_out.count;
    link->takes_use[NH_USE_REVERSE] = publish.count || socks.count;
    link->terms.ciphers = read_ciphers(config);
    link->terms.keepalive =
        (uint16_t)option_read_number(&config->notes, &keepalive, 1, UINT16_MAX, 25);
    link->handshake_ms =
        1000 * option_read_number(&config->notes, &handshake_timeout, 1, DAY_SECONDS, 10);
    randombytes_buf(link->terms.instance, sizeof link->terms.instance);
}

static void check_combinations(struct config *config)
{
    const struct route_settings *route = &config->route;

    if (quiet.count && verbose.count)
        notes_add(&config->notes, NOTE_USAGE, "--quiet and --verbose exclude each other");
    if (!key_out.count && (on_key.count || rekey.count))
        notes_add(&config->notes, NOTE_USAGE, "--%s needs --key-out",
                  on_key.count ? on_key.name : rekey.name);
    if (config->mode == MODE_SERVER && !target.count && !route->link.takes_use[NH_USE_REVERSE] &&
        !key_out.count)
        notes_add(&config->notes, NOTE_USAGE,
                  "give either --target (a forward tunnel), --publish or --socks (a reverse "
                  "one) or --key-out, or several of them");
    if (config->mode == MODE_CLIENT && !route->has_users && !route->exposes && !key_out.count)
        notes_add(&config->notes, NOTE_USAGE,
                  "give either --listen (a forward tunnel), --expose (a reverse one) or "
                  "--key-out, or several of them");
}

void config_read(struct config *config, enum mode mode, int argc, char **argv)
{
    static void (*const parsers[])(struct notes *, int, char **) = {
        [MODE_SERVER] = parse_server, [MODE_CLIENT] = parse_client, [MODE_PIPE] = parse_pipe};
    struct route_settings *route = &config->route;

    parsers[mode](&config->notes, argc, argv);
    config->mode = mode;
    config->check_only = check.count > 0;
    read_key_paths(config);
    read_link_settings(config);
    route_options_read(
        config, &(struct route_options){.listen = &listen_at,
                                        .connect = &connect_to,
                                        .socks = &socks,
                                        .service = &service,
                                        .allow = &allow,
                                        .proxy_protocol = &proxy_protocol,
                                        .targets = mode == MODE_SERVER ? &target : &expose,
                                        .users = mode == MODE_SERVER ? &publish : &listen_at});

    route->services = &config->services;
    route->is_pipe = mode == MODE_PIPE;
    route->exposes = expose.count > 0;
    route->has_users = mode != MODE_SERVER &&
                       (mode == MODE_PIPE || listen_at.count > 0 || systemd_socket_count() > 0);
    route->has_one_peer = keyring_has_one_peer(&config->keyring);
    route->verbosity = quiet.count ? LOG_QUIET : verbose.count ? LOG_VERBOSE : LOG_NORMAL;
    route->spare = (unsigned)option_read_number(
        &config->notes, &spare, 0, MOST_SPARES,
        mode == MODE_SERVER && route->has_one_peer ? 4 : !route->is_pipe);
    route->key_feed = (struct key_feed_settings){
        key_out.value, !route->has_one_peer, on_key.value,
        1000 * option_read_number(&config->notes, &rekey, 1, DAY_SECONDS, 120)};
    config->stats_path = stats_file.value;
    config->control_path = control.value;
    config->drain_ms =
        1000 * option_read_number(&config->notes, &drain_timeout, 0, 365ULL * DAY_SECONDS, 30);
    config->max_connections =
        (unsigned)option_read_number(&config->notes, &max_connections, 1, MOST_CONNECTIONS, 0);
    config->workers = (unsigned)option_read_number(&config->notes, &workers, 1, MAX_WORKERS, 0);
    check_combinations(config);
}
