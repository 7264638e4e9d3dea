#include "daemon/options.h"

#include "core/scheme.h"
#include "daemon/route/peer.h"
#include "os/input.h"
#include "os/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DAY_SECONDS = 86400, MOST_CONNECTIONS = 10000000, MOST_SPARES = 512 };
enum { MOST_FLAGS = 3 }; /* options that take no value, and so may share a word */

#define CIPHER_NAMES "chacha20poly1305, aes256ocb, aes256gcm or aegis256"
#define REFUSE(parser, ...) notes_add((parser)->faults, NOTE_USAGE, __VA_ARGS__)

struct parser {
    struct opt listen, connect, target, expose, publish, socks, service, allow, proxy_protocol;
    struct opt key, identity, peer, key_out, on_key, rekey;
    struct opt scheme, cipher, keepalive, handshake_timeout, spare;
    struct opt drain_timeout, max_connections, workers, stats_file, control, check, quiet, verbose;

    struct settings *settings;
    struct notes *faults;
    const struct settings *running;
};

/* The words. */

#define OPTION(name_, takes_, help_, ...)                                                          \
    {                                                                                              \
        .name = name_, .takes = takes_, .help = help_, __VA_ARGS__                                 \
    }
#define HINT(name_, hint_) (&(struct opt){.name = (name_), .hint = (hint_)})
#define LINK_OPTS(p)                                                                               \
    &(p)->key, &(p)->identity, &(p)->peer, &(p)->scheme, &(p)->cipher, &(p)->keepalive,            \
        &(p)->handshake_timeout
#define DAEMON_OPTS(p)                                                                             \
    &(p)->spare, &(p)->drain_timeout, &(p)->max_connections, &(p)->workers, &(p)->stats_file,      \
        &(p)->control, &(p)->check

/* clang-format off */
static const struct parser blank_parser = {
    .listen = OPTION("listen", "ADDR", "PORT (loopback), HOST:PORT, [V6]:PORT or unix:PATH"),
    .connect = OPTION("connect", "ADDR", "the server: HOST:PORT, [V6]:PORT, PORT or unix:PATH", .required = true),
    .target = OPTION("target", "[SERVICE=]ADDR", "a service for the clients", .repeats = true),
    .expose = OPTION("expose", "[SERVICE=]ADDR", "a service for the server's users", .repeats = true),
    .publish = OPTION("publish", "[SERVICE[.PEER]=]ADDR", "where users reach a client's service", .repeats = true),
    .socks = OPTION("socks", "ADDR", "a local SOCKS5 proxy to the hosts SERVICE.PEER"),
    .service = OPTION("service", "SERVICE[.PEER]", "the server's, or another client's (default: default)"),
    .allow = OPTION("allow", "SERVICE[.PEER]=PATTERN", "the peers that may open a target, or a client's service", .repeats = true),
    .proxy_protocol = OPTION("proxy-protocol", "SERVICE", "send its target a PROXY v2 header", .repeats = true),
    .key = OPTION("key", "FILE", "the shared key from `nhkex keygen`"),
    .identity = OPTION("identity", "FILE", "this side's secret, from `nhkex keygen --identity`"),
    .peer = OPTION("peer", "FILE", "the server's public key"),
    .key_out = OPTION("key-out", "FILE", "agree on keys for another program, and put them there"),
    .on_key = OPTION("on-key", "PROGRAM", "run it on the peer's name and each new key's path"),
    .rekey = OPTION("rekey", "SECONDS", "how often to agree on a key (default: 120)"),
    .scheme = OPTION("scheme", "NAME", "see `nhkex schemes` (default: newhope)"),
    .cipher = OPTION("cipher", "NAME", "allow only " CIPHER_NAMES, .repeats = true),
    .keepalive = OPTION("keepalive", "SECONDS", "a link fails after three silent periods of this length (default: 25)"),
    .handshake_timeout = OPTION("handshake-timeout", "SECONDS", "also for dialling, and for a user's wait (default: 10)"),
    .spare = OPTION("spare", "N", "links kept ready for users (default: 1)"),
    .drain_timeout = OPTION("drain-timeout", "SECONDS", "for open streams after SIGTERM (default: 30)"),
    .max_connections = OPTION("max-connections", "N", "open streams (default: from `ulimit -n`)"),
    .workers = OPTION("workers", "N", "threads (default: one per CPU)"),
    .stats_file = OPTION("stats-file", "FILE", "keep counters there, for Prometheus"),
    .control = OPTION("control", "PATH", "a socket for `nhkexd status` and `nhkexd reload`"),
    .check = OPTION("check", NULL, "report every fault in the options and keys, and exit"),
    .quiet = OPTION("quiet", NULL, "log only the daemon's own errors", .letter = "q"),
    .verbose = OPTION("verbose", NULL, "log every stream", .letter = "v"),
};
/* clang-format on */

static bool can_change(const struct parser *p, const struct opt *opt)
{
    return opt == &p->target || opt == &p->expose || opt == &p->publish || opt == &p->socks ||
           opt == &p->allow || opt == &p->proxy_protocol || opt == &p->key || opt == &p->identity ||
           opt == &p->peer || (opt == &p->listen && !is_server(p->settings));
}

static void **read_words(struct parser *p, int argc, char **argv, struct opt *const opts[],
                         const char *about, const char *example)
{
    struct settings *settings = p->settings;
    void **table = options_read(p->faults, argc, argv, opts, p->running ? NULL : about, example);

    settings->given = calloc((size_t)argc + MOST_FLAGS, sizeof *settings->given);
    for (; settings->given && *opts; opts++)
        for (int i = 0; i < (*opts)->count && (i == 0 || (*opts)->takes); i++)
            settings->given[settings->given_count++] = (struct given_option){
                (*opts)->name, (*opts)->takes ? (*opts)->values[i] : "", can_change(p, *opts)};
    return table;
}

static void **read_server_words(struct parser *p, int argc, char **argv)
{
    p->settings->mode = MODE_SERVER;
    p->listen.required = p->settings->inherited == 0;
    p->key.takes = p->peer.takes = p->key_out.takes = "PATH";
    p->key.help = "a shared key, or a directory of NAME.key files";
    p->peer.help = "a client's public key, or a directory of NAME.pub files";
    p->key_out.help = "put agreed keys there: a directory, if the clients' keys are in one";
    p->scheme.help = "one to accept (default: newhope, newhope-simple, mlkem768, mlkem1024)";
    p->spare.help = "links kept ready for each client (default: 4, or 1 with a directory of keys)";
    p->listen.repeats = p->identity.repeats = p->peer.repeats = p->scheme.repeats = true;
    return read_words(
        p, argc, argv,
        (struct opt *[]){&p->listen, &p->target, &p->allow, &p->publish, &p->socks,
                         &p->proxy_protocol, &p->key_out, &p->on_key, LINK_OPTS(p), DAEMON_OPTS(p),
                         &p->quiet, &p->verbose,
                         HINT("expose", "give it to the client; a server takes --publish"),
                         HINT("connect", "give it to the client; a server takes --target"),
                         HINT("rekey", "give it to the client, which starts each agreement"),
                         HINT("psk", "use --key"), NULL},
        "Runs the end that clients connect to.",
        "nhkexd server --listen 0.0.0.0:7000 --target 22 --key tunnel.key");
}

static void **read_client_words(struct parser *p, int argc, char **argv)
{
    p->settings->mode = MODE_CLIENT;
    p->listen.takes = "[SERVICE[.PEER]=]ADDR";
    p->listen.help = "where users reach a service of the server, or of another client";
    p->listen.repeats = true;
    return read_words(
        p, argc, argv,
        (struct opt *[]){
            &p->connect, &p->listen, &p->expose, &p->proxy_protocol, &p->key_out, &p->on_key,
            &p->rekey, LINK_OPTS(p), DAEMON_OPTS(p), &p->quiet, &p->verbose,
            HINT("target", "give it to the server; a client takes --connect, and "
                           "--listen or --expose"),
            HINT("publish", "give it to the server; a client takes --expose"),
            HINT("socks", "give it to the server"), HINT("allow", "give it to the server"),
            HINT("service", "write --listen SERVICE=ADDR"), HINT("psk", "use --key"), NULL},
        "Runs the end that connects to the server.",
        "nhkexd client --listen 2222 --connect server.example:7000 --key tunnel.key");
}

static void **read_pipe_words(struct parser *p, int argc, char **argv)
{
    p->settings->mode = MODE_PIPE;
    p->settings->inherited = 0;
    p->quiet.help = "accepted; a failure is still reported";
    return read_words(
        p, argc, argv,
        (struct opt *[]){&p->connect, &p->service, LINK_OPTS(p), &p->quiet, &p->verbose,
                         HINT("target", "give it to the server; use --service to choose"),
                         HINT("listen", "use `nhkexd client` for that"), HINT("psk", "use --key"),
                         NULL},
        "Carries one stream between standard input and output and a server's target.",
        "ssh -o ProxyCommand='nhkexd pipe --connect %h:7000 --key tunnel.key' HOST");
}

/* Keys and links. */

static bool is_repeated(const struct opt *opt, int index)
{
    for (int i = 0; i < index; i++)
        if (strcmp(opt->values[i], opt->values[index]) == 0)
            return true;
    return false;
}

static void add_keys(struct parser *p, const struct opt *opt, enum key_kind kind)
{
    struct settings *settings = p->settings;

    for (int i = 0; i < opt->count; i++) {
        const char *path = opt->values[i];
        struct stat status = {.st_mode = S_IFIFO};

        if (is_repeated(opt, i))
            continue;
        if (!path_is_standard(path) && stat(path, &status) != 0)
            status.st_mode = S_IFREG; /* reading it will name the fault */
        settings->keys[settings->key_count++] =
            (struct key_setting){kind, path, S_ISDIR(status.st_mode),
                                 !S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode)};
        if (settings->mode == MODE_PIPE && path_is_standard(path))
            REFUSE(p, "standard input carries the stream, so the key must come from a file");
        if (S_ISDIR(status.st_mode) && (!is_server(settings) || kind == KEY_IDENTITY))
            notes_add(p->faults, NOTE_FAULT, "%s is a directory, but %s takes one key file", path,
                      is_server(settings) ? "--identity" : "a client");
    }
}

static void read_keys(struct parser *p)
{
    struct settings *settings = p->settings;

    if (!p->identity.count != !p->peer.count)
        REFUSE(p, "--%s needs --%s: give both, or only --key",
               p->identity.count ? "identity" : "peer", p->identity.count ? "peer" : "identity");
    else if (!p->key.count && !p->identity.count)
        REFUSE(p, "give --key, or --identity and --peer");
    else if (p->key.count && p->identity.count && !is_server(settings))
        REFUSE(p, "give either --key, or --identity and --peer");
    add_keys(p, &p->key, KEY_SHARED);
    add_keys(p, &p->identity, KEY_IDENTITY);
    add_keys(p, &p->peer, KEY_PUBLIC);
    settings->has_one_peer = !is_server(settings) || (p->key.count + p->peer.count <= 1 &&
                                                      !settings_have_key_directory(settings));
}

static uint8_t read_ciphers(struct parser *p)
{
    unsigned bits = 0;

    for (int i = 0; i < p->cipher.count; i++) {
        const struct nh_cipher *named = nh_cipher_find(p->cipher.values[i]);

        if (!named)
            REFUSE(p, "--cipher %s: choose " CIPHER_NAMES, p->cipher.values[i]);
        else if (nh_cipher_unavailable(named))
            notes_add(p->faults, NOTE_FAULT, "--cipher %s is not available: %s", named->name,
                      nh_cipher_unavailable(named));
        else
            bits |= named->bit;
    }
    return (uint8_t)(bits ? bits : nh_ciphers_available());
}

static unsigned number(struct parser *p, const struct opt *opt, unsigned min, unsigned max,
                       unsigned fallback)
{
    return (unsigned)option_read_number(p->faults, opt, min, max, fallback);
}

static void read_link_settings(struct parser *p)
{
    static const char *const usual[] = {"newhope", "newhope-simple", "mlkem768", "mlkem1024"};
    const char *const *schemes = p->scheme.count ? p->scheme.values : usual;
    const size_t count = p->scheme.count ? (size_t)p->scheme.count : sizeof usual / sizeof *usual;
    struct nh_link_settings *link = &p->settings->link;

    for (size_t i = 0; i < count; i++) {
        const nhkex_scheme *named = option_read_scheme(p->faults, schemes[i]);

        if (named)
            link->takes_scheme[named->id] = true;
        if (i == 0)
            p->settings->scheme = named;
    }
    link->takes_use[NH_USE_FORWARD] = p->target.count || p->key_out.count;
    link->takes_use[NH_USE_REVERSE] = p->publish.count || p->socks.count || p->expose.count;
    link->terms.ciphers = read_ciphers(p);
    link->terms.features = NH_FEATURE_CONNECTED;
    link->terms.keepalive = (uint16_t)number(p, &p->keepalive, 1, UINT16_MAX, 25);
    link->handshake_ms = 1000ULL * number(p, &p->handshake_timeout, 1, DAY_SECONDS, 10);
}

/* Services and addresses. */

/* One value of an option, as [NAME=]REST. An = counts only if no : comes before it. */
struct named_value {
    const char *option, *whole;
    const char *name, *rest;
    size_t name_len;
};

static struct named_value split(const struct opt *opt, int index)
{
    const char *whole = opt->values[index];
    const size_t len = strcspn(whole, "=:");

    if (whole[len] == '=')
        return (struct named_value){opt->name, whole, whole, whole + len + 1, len};
    return (struct named_value){opt->name, whole, NH_DEFAULT_SERVICE, whole,
                                strlen(NH_DEFAULT_SERVICE)};
}

static bool read_service(struct parser *p, char service[NH_MAX_SERVICE_BYTES + 1],
                         const struct named_value *value)
{
    if (!nh_is_service_name(value->name, value->name_len))
        return REFUSE(p, "--%s %s: a service's name has 1 to 32 of a-z, 0-9 and -", value->option,
                      value->whole);
    snprintf(service, NH_MAX_SERVICE_BYTES + 1, "%.*s", (int)value->name_len, value->name);
    return true;
}

static bool read_address(struct parser *p, struct address *address, const struct named_value *value)
{
    const char *fault = address_parse(address, value->rest);

    return !fault || REFUSE(p, "--%s %s: %s", value->option, value->whole, fault);
}

/* For an option whose value names no service. */
static bool read_bare_address(struct parser *p, struct address *address, const struct opt *opt,
                              int index)
{
    const char *text = index < opt->count ? opt->values[index] : NULL;

    return text && read_address(p, address, &(struct named_value){opt->name, text, .rest = text});
}

static void refuse_duplicate(struct parser *p, const struct named_value *value, const char *service)
{
    REFUSE(p,
           "--%s %s: the service %s is given twice, which is a duplicate; name each, as in "
           "--%s NAME=ADDR",
           value->option, value->whole, service, value->option);
}

static void read_targets(struct parser *p, const struct opt *opt)
{
    struct settings *settings = p->settings;

    for (int i = 0; i < opt->count; i++) {
        const struct named_value value = split(opt, i);
        struct target_setting *target = &settings->targets[settings->target_count];

        if (!read_service(p, target->service, &value))
            continue;
        read_address(p, &target->address, &value);
        if (settings_target(settings, target->service))
            refuse_duplicate(p, &value, target->service);
        else
            settings->target_count++;
    }
}

static bool is_offered(struct parser *p, const struct opt *opt, int index, const char *service)
{
    return settings_target(p->settings, service) ||
           REFUSE(p, "--%s %s: no --%s has the service %s", opt->name, opt->values[index],
                  is_server(p->settings) ? "target" : "expose", service);
}

/* Takes any .PEER off the name, and says whether the rest is in order. */
static bool read_peer(struct parser *p, char peer[NH_MAX_NAME_BYTES + 1], struct named_value *value)
{
    const char *dot = memchr(value->name, '.', value->name_len);
    const int len = dot ? (int)(value->name + value->name_len - dot - 1) : 0;

    peer[0] = '\0';
    if (!dot)
        return true;
    if (len == 0 || value->name_len > NH_MAX_NAME_BYTES)
        return REFUSE(p,
                      "--%s %s: name the peer after the dot, as SERVICE.PEER, in up to 255 bytes",
                      value->option, value->whole);
    snprintf(peer, NH_MAX_NAME_BYTES + 1, "%.*s", len, dot + 1);
    value->name_len = (size_t)(dot - value->name);
    return true;
}

/* One rule for a client's service is enough to serve both uses. */
static bool read_service_pattern(struct parser *p, struct rule_setting *rule,
                                 const struct named_value *value)
{
    snprintf(rule->service, sizeof rule->service, "%.*s", (int)value->name_len, value->name);
    if (!strpbrk(rule->service, "*?[") && !read_service(p, rule->service, value))
        return false;
    p->settings->link.takes_use[NH_USE_FORWARD] = p->settings->link.takes_use[NH_USE_REVERSE] =
        true;
    return true;
}

static void read_rules(struct parser *p)
{
    struct settings *settings = p->settings;

    for (int i = 0; i < p->proxy_protocol.count; i++) {
        const char *service = p->proxy_protocol.values[i];

        if (is_offered(p, &p->proxy_protocol, i, service))
            settings->targets[settings_target(settings, service) - settings->targets]
                .proxy_protocol = true;
    }
    for (int i = 0; i < p->allow.count; i++) {
        struct named_value value = split(&p->allow, i);
        struct rule_setting *rule = &settings->rules[settings->rule_count];

        rule->caller = value.rest;
        if (value.rest == value.whole || !*value.rest)
            REFUSE(p, "--allow %s: write SERVICE=PATTERN, as in 'db=lab-*' or 'ssh.board-*=alice'",
                   value.whole);
        else if (read_peer(p, rule->exposer, &value))
            settings->rule_count += rule->exposer[0]
                                        ? read_service_pattern(p, rule, &value)
                                        : read_service(p, rule->service, &value) &&
                                              is_offered(p, &p->allow, i, rule->service);
    }
    for (size_t i = 0; i < settings->target_count && settings_have_key_directory(settings); i++) {
        const char *service = settings->targets[i].service;

        if (!settings_have_rule(settings, service) && strcmp(service, NH_DEFAULT_SERVICE) != 0)
            REFUSE(p,
                   "with a directory of keys, the service %s needs an --allow; to open it to all, "
                   "give --allow '%s=*'",
                   service, service);
    }
}

/* It counts once the caller has raised `entrance_count`. */
static struct entrance_setting *next_entrance(struct parser *p, enum entrance_kind kind,
                                              const struct opt *opt)
{
    struct entrance_setting *entrance = &p->settings->entrances[p->settings->entrance_count];

    *entrance =
        (struct entrance_setting){.kind = kind, .option = opt->name, .service = NH_DEFAULT_SERVICE};
    return entrance;
}

static bool read_destination(struct parser *p, struct entrance_setting *entrance,
                             struct named_value value)
{
    if (!read_peer(p, entrance->peer, &value) || !read_service(p, entrance->service, &value) ||
        !read_address(p, &entrance->address, &value))
        return false;
    return entrance->peer[0] || p->settings->has_one_peer ||
           REFUSE(p,
                  "--publish %s: with more than one key, name the peer that receives the users, as "
                  "in --publish %s.PEER=%s",
                  value.whole, entrance->service, value.rest);
}

/* The entrance for users that has the same destination, or NULL. */
static const struct entrance_setting *find_twin(const struct settings *settings,
                                                const struct entrance_setting *entrance)
{
    for (const struct entrance_setting *other = settings->entrances; other < entrance; other++)
        if (other->kind == ENTRANCE_USERS && strcmp(other->service, entrance->service) == 0 &&
            ((is_server(settings) && (!other->peer[0] || !entrance->peer[0])) ||
             compare_peer_names(other->peer, entrance->peer) == 0))
            return other;
    return NULL;
}

/* The sockets of a service manager take the place of --listen; on a client, of the default one. */
static void read_entrances(struct parser *p)
{
    struct settings *settings = p->settings;
    const struct opt *users = is_server(settings) ? &p->publish : &p->listen;
    struct entrance_setting *entrance;

    if (settings->inherited) {
        next_entrance(p, is_server(settings) ? ENTRANCE_LINKS : ENTRANCE_USERS, &p->listen)
            ->inherited = settings->inherited;
        settings->entrance_count++;
    }
    for (int i = 0; is_server(settings) && !settings->inherited && i < p->listen.count; i++)
        settings->entrance_count += read_bare_address(
            p, &next_entrance(p, ENTRANCE_LINKS, &p->listen)->address, &p->listen, i);
    for (int i = 0; i < users->count; i++) {
        const struct named_value value = split(users, i);

        entrance = next_entrance(p, ENTRANCE_USERS, users);
        if (!read_destination(p, entrance, value))
            continue;

        const struct entrance_setting *twin = find_twin(settings, entrance);

        if (!twin)
            settings->entrance_count++;
        else if (!twin->inherited)
            refuse_duplicate(p, &value, entrance->service);
    }
    if (read_bare_address(p, &next_entrance(p, ENTRANCE_SOCKS, &p->socks)->address, &p->socks, 0))
        settings->entrance_count++;
}

static void read_pipe_service(struct parser *p)
{
    const char *name = p->service.count ? p->service.value : NH_DEFAULT_SERVICE;
    struct named_value value = {"service", name, name, NULL, strlen(name)};

    if (read_peer(p, p->settings->pipe.peer, &value))
        read_service(p, p->settings->pipe.service, &value);
}

/* The whole. */

static void check_combinations(struct parser *p)
{
    const enum mode mode = p->settings->mode;

    if (p->quiet.count && p->verbose.count)
        REFUSE(p, "--quiet and --verbose exclude each other");
    if (!p->key_out.count && (p->on_key.count || p->rekey.count))
        REFUSE(p, "--%s needs --key-out", p->on_key.count ? "on-key" : "rekey");
    if (mode == MODE_SERVER &&
        p->target.count + p->publish.count + p->socks.count + p->key_out.count + p->allow.count ==
            0)
        REFUSE(p, "give either --target (a forward tunnel), --publish or --socks (a reverse one) "
                  "or --key-out, or several of them");
    if (mode == MODE_CLIENT &&
        p->listen.count + p->settings->inherited + p->expose.count + p->key_out.count == 0)
        REFUSE(p, "give either --listen (a forward tunnel), --expose (a reverse one) or "
                  "--key-out, or several of them");
}

static void read_daemon_settings(struct parser *p)
{
    struct settings *settings = p->settings;
    const unsigned spare =
        number(p, &p->spare, 0, MOST_SPARES, is_server(settings) && settings->has_one_peer ? 4 : 1);

    settings->spare = settings->entrance_count > 0 ? spare : 0;
    settings->verbosity = p->quiet.count ? LOG_QUIET : p->verbose.count ? LOG_VERBOSE : LOG_NORMAL;
    settings->key_feed = (struct key_feed_setting){
        p->key_out.value, p->on_key.value, 1000ULL * number(p, &p->rekey, 1, DAY_SECONDS, 120)};
    settings->stats_path = p->stats_file.value;
    settings->control_path = p->control.value;
    settings->drain_ms = 1000ULL * number(p, &p->drain_timeout, 0, 365 * DAY_SECONDS, 30);
    settings->max_connections = number(p, &p->max_connections, 1, MOST_CONNECTIONS, 0);
    settings->workers = number(p, &p->workers, 1, MAX_WORKERS, 0);
    settings->check_only = p->check.count > 0;
}

static bool allocate(struct parser *p)
{
    struct settings *settings = p->settings;

    settings->keys =
        calloc(1U + p->key.count + p->identity.count + p->peer.count, sizeof *settings->keys);
    settings->targets = calloc(1U + p->target.count + p->expose.count, sizeof *settings->targets);
    settings->rules = calloc(1U + p->allow.count, sizeof *settings->rules);
    settings->entrances =
        calloc(2U + p->listen.count + p->publish.count, sizeof *settings->entrances);
    return (settings->given && settings->keys && settings->targets && settings->rules &&
            settings->entrances) ||
           notes_add(p->faults, NOTE_FAULT, "out of memory");
}

static bool has_option(const struct settings *settings, const struct given_option *option)
{
    for (size_t i = 0; i < settings->given_count; i++)
        if (strcmp(settings->given[i].value, option->value) == 0 &&
            strcmp(settings->given[i].name, option->name) == 0)
            return true;
    return false;
}

/* Notes the options of `some` that `others` lack: those that can change, or as faults the rest. */
static bool note_lacking(struct notes *notes, const struct settings *some,
                         const struct settings *others, const char *verb, bool can_change)
{
    bool any = false;

    for (size_t i = 0; i < some->given_count; i++) {
        const struct given_option *one = &some->given[i];

        if (one->can_change != can_change || has_option(others, one))
            continue;
        notes_add(notes, can_change ? NOTE_INFO : NOTE_FAULT, "%s --%s%s%s%s", verb, one->name,
                  *one->value ? " " : "", one->value, can_change ? "" : " needs a restart");
        any = true;
    }
    return any;
}

bool settings_note_changes(const struct settings *old, const struct settings *new,
                           struct notes *notes)
{
    const bool has_removed = note_lacking(notes, old, new, "removed", true);

    return note_lacking(notes, new, old, "added", true) || has_removed;
}

void settings_parse(struct settings *settings, struct notes *faults, int argc, char **argv,
                    int inherited, const struct settings *running)
{
    struct parser parser = blank_parser;
    void **table;

    *settings = (struct settings){.inherited = inherited, .previous = running};
    parser.settings = settings;
    parser.faults = faults;
    parser.running = running;
    if (strcmp(argv[0], "server") == 0)
        table = read_server_words(&parser, argc, argv);
    else if (strcmp(argv[0], "client") == 0)
        table = read_client_words(&parser, argc, argv);
    else
        table = read_pipe_words(&parser, argc, argv);
    if (allocate(&parser)) {
        read_keys(&parser);
        read_link_settings(&parser);
        read_targets(&parser, is_server(settings) ? &parser.target : &parser.expose);
        read_entrances(&parser);
        read_rules(&parser);
        read_bare_address(&parser, &settings->server, &parser.connect, 0);
        read_pipe_service(&parser);
        read_daemon_settings(&parser);
        check_combinations(&parser);
    }
    options_free(table);
    if (running) {
        note_lacking(faults, running, settings, "removing", false);
        note_lacking(faults, settings, running, "adding", false);
    }
}
