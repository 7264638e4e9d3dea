#include "daemon/log.h"

#include "daemon/config.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <uv.h>

/* Each outcome may print LINES_PER_WINDOW lines in a window, which the first of them opens. */
enum { LINES_PER_WINDOW = 5, WINDOW_SECONDS = 10 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct window {
    uint64_t end;
    unsigned long lines;
} windows[OUTCOMES];

static uint64_t now_ms(void)
{
    return uv_hrtime() / 1000000;
}

static void close_window(enum outcome outcome)
{
    if (windows[outcome].lines > LINES_PER_WINDOW)
        report("%lu more lines suppressed (%s result: %s)",
               windows[outcome].lines - LINES_PER_WINDOW, outcome_kind(outcome),
               outcome_name(outcome));
    windows[outcome].lines = 0;
}

bool log_allows(enum outcome outcome)
{
    struct window *window = &windows[outcome];

    if (outcome == HANDSHAKE_EMPTY || (config->quiet && config->role != ROLE_PIPE))
        return false;

    const uint64_t now = now_ms();

    pthread_mutex_lock(&lock);
    if (now >= window->end) {
        close_window(outcome);
        window->end = now + WINDOW_SECONDS * 1000ULL;
    }
    const bool allowed = ++window->lines <= LINES_PER_WINDOW;

    pthread_mutex_unlock(&lock);
    return allowed;
}

void log_summarize(bool all)
{
    const uint64_t now = now_ms();

    pthread_mutex_lock(&lock);
    for (enum outcome outcome = 0; outcome < OUTCOMES; outcome++)
        if (all || now >= windows[outcome].end)
            close_window(outcome);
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
