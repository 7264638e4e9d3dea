#include "daemon/admin/stats_file.h"

#include "daemon/net/log_writer.h"
#include "os/replace.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { UPDATE_SECONDS = 1 };

struct writer {
    FILE *out;
    char daemon[8 * PATH_MAX];
    const char *name; /* of the metric in hand */
};

/* The path of the file, less its suffix, which no other daemon of the host can have. */
static void make_label(char *label, const char *path)
{
    const char *dot = strrchr(path, '.');
    char stem[PATH_MAX], text[4 * PATH_MAX];

    snprintf(stem, sizeof stem, "%.*s", dot && !strchr(dot, '/') ? (int)(dot - path) : INT_MAX,
             path);
    message_escape(text, stem);
    for (const char *c = text; *c; c++) {
        if (*c == '"' || *c == '\\')
            *label++ = '\\';
        *label++ = *c;
    }
    *label = '\0';
}

static void start_metric(struct writer *writer, const char *name, const char *type,
                         const char *help)
{
    writer->name = name;
    fprintf(writer->out, "# HELP nhkexd_%s %s\n# TYPE nhkexd_%s %s\n", name, help, name, type);
}

/* `service` and `label` may be NULL. */
static void put_sample(const struct writer *writer, const struct service *service,
                       const char *label, const char *text, uint64_t value)
{
    fprintf(writer->out, "nhkexd_%s{daemon=\"%s\"", writer->name, writer->daemon);
    if (service)
        fprintf(writer->out, ",service=\"%s\"", service->name);
    if (label)
        fprintf(writer->out, ",%s=\"%s\"", label, text);
    fprintf(writer->out, "} %" PRIu64 "\n", value);
}

static void put_single(struct writer *writer, const char *name, const char *type, const char *help,
                       uint64_t value)
{
    start_metric(writer, name, type, help);
    put_sample(writer, NULL, NULL, NULL, value);
}

static void put_key_feed(struct writer *writer, const struct router *router)
{
    uint64_t oldest = NEVER;

    start_metric(writer, "key_installs_total", "counter",
                 "Agreed keys, by whether they were installed.");
    put_sample(writer, NULL, "result", "ok", router->feed.installed);
    put_sample(writer, NULL, "result", "failed", router->feed.not_installed);
    LIST_EACH (node, &router->peers.all) {
        const struct peer *peer = CONTAINER_OF(node, struct peer, node);

        if (peer->key_count > 0 && peer->feed.stored_at)
            oldest = earlier(oldest, peer->feed.stored_at);
    }
    if (oldest != NEVER)
        put_single(writer, "oldest_key_timestamp_seconds", "gauge",
                   "When the oldest agreed key was stored.", oldest);
}

static void write_metrics(FILE *out, const struct router *router)
{
    const struct service *unnamed = &router->services.unnamed;
    struct writer writer = {.out = out};

    make_label(writer.daemon, router->settings->stats_path);
    put_single(&writer, "open_streams", "gauge", "Streams open now.", room_slots_in_use(router));
    put_single(&writer, "max_streams", "gauge", "The limit on open streams.",
               router->room.most_slots);
    put_single(&writer, "parked_links", "gauge", "Spare links, which wait for a user.",
               count_links(router->links.in_state, SPARE_STATES));
    put_single(&writer, "keys", "gauge", "Keys in force.", router->peers.keys.count);
    put_single(&writer, "peers_online", "gauge", "Peers that are online.",
               peers_count_online(&router->peers));
    put_single(&writer, "log_lines_lost_total", "counter", "Log lines that nobody read in time.",
               log_lines_lost());
    put_key_feed(&writer, router);

    start_metric(&writer, "handshakes_total", "counter", "Handshakes, by result.");
    for (enum outcome outcome = HANDSHAKE_OK; outcome < STREAM_OK; outcome++)
        put_sample(&writer, NULL, "result", outcome_name(outcome), unnamed->results[outcome]);

    start_metric(&writer, "streams_total", "counter",
                 "Streams that have ended and spare links that have failed, by result.");
    for (const struct service *service = unnamed; service; service = service->next)
        for (enum outcome outcome = STREAM_OK; outcome < OUTCOMES; outcome++)
            put_sample(&writer, service, "result", outcome_name(outcome),
                       service->results[outcome]);

    start_metric(&writer, "bytes_total", "counter",
                 "Stream bytes sent to and received from peers.");
    for (const struct service *service = unnamed; service; service = service->next) {
        put_sample(&writer, service, "direction", "sent", service->meter.sent);
        put_sample(&writer, service, "direction", "received", service->meter.received);
    }
}

/* An idle daemon leaves the disk alone, which may be a board's SD card. A collector runs as another
 * user, so everyone may read the file. A failure is logged once. */
static void update(struct stats_file *file)
{
    char *text = NULL;
    size_t len;
    FILE *out = open_memstream(&text, &len);
    struct error error;

    if (!out)
        return;
    router_lock(file->router);
    write_metrics(out, file->router);
    router_unlock(file->router);
    if (fclose(out) == 0 && (file->has_failed || !file->text || strcmp(text, file->text) != 0)) {
        const bool written =
            replace_file(file->router->settings->stats_path, text, len, 0644, &error);

        if (!written && !file->has_failed)
            report("%s", error.text);
        file->has_failed = !written;
    }
    free(file->text);
    file->text = text;
}

static void keep_updating(void *argument)
{
    struct stats_file *file = argument;

    for (;;) {
        uv_sleep(1000 * UPDATE_SECONDS);
        pthread_mutex_lock(&file->writing);
        update(file);
        pthread_mutex_unlock(&file->writing);
    }
}

bool stats_file_start(struct stats_file *file, const struct router *router)
{
    *file = (struct stats_file){.router = router, .writing = PTHREAD_MUTEX_INITIALIZER};
    if (!router->settings->stats_path)
        return true;
    update(file);
    return thread_start(keep_updating, file);
}

/* It keeps the mutex, so that no write starts which the exit would cut short. */
void stats_file_finish(struct stats_file *file)
{
    const struct timespec deadline = {.tv_sec = time(NULL) + 1 + UPDATE_SECONDS};

    if (file->router->settings->stats_path &&
        pthread_mutex_timedlock(&file->writing, &deadline) == 0)
        update(file);
}
