#include "daemon/route/router.h"

#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>

void router_init(struct router *router, const struct settings *settings, const struct role *role,
                 struct loop *loops, unsigned loop_count)
{
    *router = (struct router){.settings = settings,
                              .role = role,
                              .link_settings = settings->link,
                              .loops = loops,
                              .loop_count = loop_count};
    randombytes_buf(router->link_settings.terms.instance, NH_INSTANCE_BYTES);
    list_init(&router->entrances);
    list_init(&router->links.all);
    list_init(&router->peers.all);
    list_init(&router->feed.queue);
    room_init(&router->room);
}

static void summarize(struct router *router, size_t window, uint64_t now)
{
    const enum outcome outcome = window < OUTCOMES ? (enum outcome)window : STREAM_ABORTED;
    char subject[48];

    if (router->windows[window].suppressed == 0)
        return;
    snprintf(subject, sizeof subject, "%s result: %s", outcome < STREAM_OK ? "handshake" : "stream",
             outcome_name(outcome));
    log_window_summarize(&router->windows[window], now, subject);
}

bool router_count(struct router *router, struct service *service, enum outcome outcome,
                  unsigned abort_reason)
{
    const bool has_reason = outcome == STREAM_ABORTED && abort_reason <= NH_ABORT_KEY_IN_USE;
    const size_t window = has_reason ? OUTCOMES + abort_reason : outcome;

    ASSERT_LOCKED(router);
    if (!service || outcome < STREAM_OK)
        service = &router->services.unnamed;
    service->results[outcome]++;
    if (outcome == HANDSHAKE_OK || outcome == HANDSHAKE_EMPTY || outcome == STREAM_OK ||
        outcome == STREAM_EMPTY)
        return false;
    if (router->settings->verbosity == LOG_QUIET)
        return router->settings->mode == MODE_PIPE;

    const uint64_t now = clock_now();

    summarize(router, window, now);
    return log_window_allows(&router->windows[window], now);
}

void router_summarize_log(struct router *router, uint64_t now)
{
    for (size_t window = 0; window < sizeof router->windows / sizeof *router->windows; window++)
        summarize(router, window, now);
}

void router_notice(const struct router *router, const char *format, ...)
{
    char text[1024];
    va_list args;

    if (router->settings->verbosity == LOG_QUIET)
        return;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    report("%s", text);
}
