#include "daemon/route_options.h"

#include "daemon/admin/systemd.h"

#include <stdlib.h>
#include <string.h>

#define SERVICE_RULE "a service's name has 1 to 32 of a-z, 0-9 and -"

/* Returns the name before the '=', or the default one, and moves `text` past it. */
static char *take_name(const char **text)
{
    const size_t len = strcspn(*text, "=:");
    const bool is_named = (*text)[len] == '=';
    char *name = is_named ? strndup(*text, len) : strdup(NH_DEFAULT_SERVICE);

    if (!name)
        exit(fail("out of memory"));
    *text += is_named ? len + 1 : 0;
    return name;
}

static bool read_address(struct config *config, struct address *address, const struct opt *opt,
                         const char *value, const char *text)
{
    const char *fault = address_parse(address, text);

    if (fault)
        notes_add(&config->notes, NOTE_USAGE, "--%s %s: %s", opt->name, value, fault);
    return !fault;
}

static struct service *add_service(struct config *config, const struct opt *opt, const char *value,
                                   const char *name)
{
    if (!nh_is_service_name(name, strlen(name))) {
        notes_add(&config->notes, NOTE_USAGE, "--%s %s: " SERVICE_RULE, opt->name, value);
        return NULL;
    }

    struct service *added = services_add(&config->services, name);

    if (!added)
        exit(fail("out of memory"));
    return added;
}

static void report_twice(struct config *config, const struct opt *opt, const char *value,
                         const char *name)
{
    notes_add(&config->notes, NOTE_USAGE,
              "--%s %s: the service %s is given twice, which is a duplicate; name each, as in "
              "--%s NAME=ADDR",
              opt->name, value, name, opt->name);
}

static struct remote *new_remote(struct config *config, const struct opt *opt, const char *value,
                                 const char *text)
{
    struct remote *remote = config_allocate(0, sizeof *remote);

    read_address(config, &remote->address, opt, value, text);
    remote_init(remote);
    return remote;
}

static void read_targets(struct config *config, const struct opt *opt)
{
    for (int i = 0; i < opt->count; i++) {
        const char *text = opt->values[i];
        char *name = take_name(&text);
        struct service *named = add_service(config, opt, opt->values[i], name);

        if (named && named->target)
            report_twice(config, opt, opt->values[i], name);
        else if (named)
            named->target = new_remote(config, opt, opt->values[i], text);
        free(name);
    }
}

static struct entrance *add_entrance(struct config *config, enum entrance_kind kind,
                                     const struct opt *opt, const char *value, const char *text)
{
    struct entrance *entrance = &config->entrances[config->entrance_count];

    *entrance = (struct entrance){.kind = kind, .option = opt->name, .service = NH_DEFAULT_SERVICE};
    if (!text || read_address(config, &entrance->address, opt, value, text))
        config->entrance_count++;
    return entrance;
}

static bool is_entrance_for(const struct entrance *entrance, const char *name,
                            const char *peer_name)
{
    return entrance->kind == ENTRANCE_USERS && strcmp(entrance->service, name) == 0 &&
           (!peer_name || !entrance->peer_name ||
            compare_peer_names(entrance->peer_name, peer_name) == 0);
}

/* The sockets of a service manager take the place of the default service's --listen. */
static void read_user_entrance(struct config *config, const struct opt *opt, const char *value)
{
    const char *text = value;
    char *name = take_name(&text);
    char *dot = config->mode == MODE_SERVER ? strchr(name, '.') : NULL;
    const char *peer_name = dot ? dot + 1 : NULL;

    if (dot)
        *dot = '\0';

    const struct service *named = add_service(config, opt, value, name);
    const bool is_replaced = config->mode == MODE_CLIENT && systemd_socket_count() > 0 &&
                             strcmp(name, NH_DEFAULT_SERVICE) == 0;

    for (size_t i = 0; i < config->entrance_count && !is_replaced; i++)
        if (is_entrance_for(&config->entrances[i], name, peer_name))
            report_twice(config, opt, value, name);
    if (named && !is_replaced) {
        struct entrance *entrance = add_entrance(config, ENTRANCE_USERS, opt, value, text);

        entrance->service = named->name;
        entrance->peer_name = peer_name ? strdup(peer_name) : NULL;
    }
    free(name);
}

static void read_entrances(struct config *config, const struct route_options *options)
{
    const bool is_server = config->mode == MODE_SERVER;
    const struct opt *users = options->users, *listen_at = options->listen, *socks = options->socks;

    config->entrances = config_allocate((size_t)users->count + 2, sizeof *config->entrances);
    if (is_server)
        add_entrance(config, ENTRANCE_LINKS, listen_at, listen_at->value,
                     systemd_socket_count() > 0 ? NULL : listen_at->value);
    else if (config->mode == MODE_CLIENT && systemd_socket_count() > 0)
        add_entrance(config, ENTRANCE_USERS, listen_at, NULL, NULL)->service =
            add_service(config, listen_at, "", NH_DEFAULT_SERVICE)->name;
    for (int i = 0; i < users->count; i++)
        read_user_entrance(config, users, users->values[i]);
    if (socks->count)
        add_entrance(config, ENTRANCE_SOCKS, socks, socks->value, socks->value);
}

static struct service *offered_service(struct config *config, const struct opt *opt,
                                       const char *value, const char *name)
{
    struct service *named = services_find(&config->services, name);

    if (named && named->target)
        return named;
    notes_add(&config->notes, NOTE_USAGE, "--%s %s: no --%s has the service %s", opt->name, value,
              config->mode == MODE_SERVER ? "target" : "expose", name);
    return NULL;
}

static void read_rules(struct config *config, const struct route_options *options)
{
    const struct opt *proxy_protocol = options->proxy_protocol, *allow = options->allow;

    for (int i = 0; i < proxy_protocol->count; i++) {
        const char *name = proxy_protocol->values[i];
        struct service *named = offered_service(config, proxy_protocol, name, name);

        if (named)
            named->proxy_protocol = true;
    }
    for (int i = 0; i < allow->count; i++) {
        const char *value = allow->values[i], *pattern = value;
        char *name = take_name(&pattern);
        struct service *named = NULL;

        if (pattern == value || !*pattern)
            notes_add(&config->notes, NOTE_USAGE,
                      "--allow %s: write SERVICE=PATTERN, as in 'db=lab-*'", value);
        else
            named = offered_service(config, allow, value, name);
        if (named && !named->allowed)
            named->allowed = config_allocate((size_t)allow->count, sizeof *named->allowed);
        if (named)
            named->allowed[named->allowed_count++] = pattern;
        free(name);
    }
}

void route_options_read(struct config *config, const struct route_options *options)
{
    const char *server = options->connect->value, *service = options->service->value;

    read_targets(config, options->targets);
    read_entrances(config, options);
    read_rules(config, options);
    if (server)
        config->route.server = new_remote(config, options->connect, server, server);
    if (config->mode == MODE_PIPE) {
        config->pipe_service = service ? service : NH_DEFAULT_SERVICE;
        add_service(config, options->service, config->pipe_service, config->pipe_service);
    }
}
