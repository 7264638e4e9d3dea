/* The random, growing pause between a client's attempts while they fail. Start from all zeros. */
#ifndef NHKEX_DAEMON_BACKOFF_H
#define NHKEX_DAEMON_BACKOFF_H

#include <stdbool.h>
#include <stdint.h>

struct backoff {
    uint64_t ceiling; /* of the last pause, or 0 if nothing is failing */
    uint64_t until;
    uint64_t good_since; /* when the first link since the last failure became ready, or 0 */
};

/* A refusal will not mend itself soon, so its pauses grow longer. */
void backoff_fail(struct backoff *backoff, uint64_t now, bool refused);
void backoff_link_ready(struct backoff *backoff, uint64_t now);
void backoff_end_pause(struct backoff *backoff);
void backoff_reset(struct backoff *backoff);

/* When the next attempt may start, with that many in flight: 0 for now, or UINT64_MAX. */
uint64_t backoff_next_attempt(struct backoff *backoff, uint64_t now, unsigned in_flight);

/* Whether a link that became ready then has lasted long enough to count as a success. */
bool backoff_has_lasted(uint64_t ready_at, uint64_t now);

#endif
