#include "daemon/route/backoff.h"

#include <sodium.h>

enum { FIRST_MS = 200, UNREACHABLE_MS = 5000, REFUSED_MS = 120000, PROOF_MS = 5000 };

bool backoff_has_lasted(uint64_t ready_at, uint64_t now)
{
    return now >= ready_at + PROOF_MS;
}

void backoff_reset(struct backoff *backoff)
{
    *backoff = (struct backoff){0};
}

static void reset_if_proved(struct backoff *backoff, uint64_t now)
{
    if (backoff->good_since && backoff_has_lasted(backoff->good_since, now))
        backoff_reset(backoff);
}

/* Links that fail together, or a user's during a pause, make it no longer. */
void backoff_fail(struct backoff *backoff, uint64_t now, bool refused)
{
    const uint64_t most = refused ? REFUSED_MS : UNREACHABLE_MS;

    reset_if_proved(backoff, now);
    backoff->good_since = 0;
    if (now < backoff->until && backoff->until - now <= most)
        return;
    backoff->ceiling = backoff->ceiling ? 2 * backoff->ceiling : FIRST_MS;
    if (backoff->ceiling > most)
        backoff->ceiling = most;
    backoff->until = now + backoff->ceiling - randombytes_uniform((uint32_t)backoff->ceiling / 2);
}

void backoff_link_ready(struct backoff *backoff, uint64_t now)
{
    if (!backoff->good_since)
        backoff->good_since = now;
}

void backoff_end_pause(struct backoff *backoff)
{
    backoff->until = 0;
}

uint64_t backoff_next_attempt(struct backoff *backoff, uint64_t now, unsigned in_flight)
{
    reset_if_proved(backoff, now);
    if (backoff->ceiling && in_flight > 0)
        return UINT64_MAX;
    return now < backoff->until ? backoff->until : 0;
}
