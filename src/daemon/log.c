#include "daemon/log.h"

#include "daemon/config.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <uv.h>

/* Each outcome may print a few lines in a window, which the first of them opens. While failures
 * go on, the windows double: a board without its server should not fill a disk. */
enum { LINES_PER_WINDOW = 5, SHORTEST_WINDOW_MS = 10000, LONGEST_WINDOW_MS = 320000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct window {
    uint64_t end, length;
    unsigned long printed, suppressed;
    bool overflowed;
} windows[OUTCOMES];

static uint64_t now_ms(void)
{
    return uv_hrtime() / 1000000;
}

static void sum_up(enum outcome outcome)
{
    if (windows[outcome].suppressed > 0)
        report("%lu more lines suppressed (%s result: %s)", windows[outcome].suppressed,
               outcome_kind(outcome), outcome_name(outcome));
    windows[outcome].suppressed = 0;
}

static void reopen(struct window *window, uint64_t now)
{
    const bool persists = window->overflowed && now < window->end + SHORTEST_WINDOW_MS;
    const uint64_t wanted = persists ? 2 * window->length : SHORTEST_WINDOW_MS;
    const uint64_t length = wanted < LONGEST_WINDOW_MS ? wanted : LONGEST_WINDOW_MS;

    *window = (struct window){.end = now + length, .length = length};
}

bool log_allows(enum outcome outcome)
{
    struct window *window = &windows[outcome];

    if (outcome == HANDSHAKE_EMPTY || outcome == STREAM_EMPTY ||
        (config->quiet && config->role != ROLE_PIPE))
        return false;

    const uint64_t now = now_ms();

    pthread_mutex_lock(&lock);
    if (now >= window->end) {
        sum_up(outcome);
        reopen(window, now);
    }
    const bool allowed = window->printed < LINES_PER_WINDOW;

    window->printed += allowed;
    window->suppressed += !allowed;
    window->overflowed = !allowed;
    pthread_mutex_unlock(&lock);
    return allowed;
}

void log_summarize(bool all)
{
    const uint64_t now = now_ms();

    pthread_mutex_lock(&lock);
    for (enum outcome outcome = 0; outcome < OUTCOMES; outcome++)
        if (all || now >= windows[outcome].end)
            sum_up(outcome);
    pthread_mutex_unlock(&lock);
}

void log_notice(const char *format, ...)
{
    char text[1024];
    va_list args;

    if (config->quiet)
        return;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    report("%s", text);
}
