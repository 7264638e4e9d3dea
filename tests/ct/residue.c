/* No secret remains on the stack after a call: runs that differ only in their secrets must leave
 * the very same bytes there. That also covers every value computed from a secret. */
#include "core/exchange.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { DEPTH = 1 << 18, OWN_FRAMES = 256 }; /* the top has this test's own saved registers */
enum step { OFFER, ACCEPT, FINALIZE, PLANTED };

/* Static, so that both runs use the same addresses. */
static uint8_t offer[NHKEX_MAX_OFFER_BYTES], reply[NHKEX_MAX_REPLY_BYTES], key[NHKEX_KEY_BYTES];
static uint8_t secret[NHKEX_MAX_SECRET_BYTES], coins[NHKEX_MAX_COINS_BYTES];
static uint8_t left[DEPTH], left_before[DEPTH];

static __attribute__((noinline)) void take_and_clear(volatile uint8_t *stack, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): that is the point */
        left[i] = stack[i];
        stack[i] = 0;
    }
}

static __attribute__((noinline)) void visit_dead_stack(void)
{
    uint8_t stack[DEPTH], *volatile unknown = stack;

    take_and_clear(unknown, DEPTH);
}

static __attribute__((noinline)) void call(const struct nh_backend *backend, const nhkex_scheme *s,
                                           enum step step)
{
    /* Keeps the library's frames below this test's own. */
    volatile uint8_t gap[2 * OWN_FRAMES] = {0}, *volatile kept = gap;

    if (step == OFFER)
        nh_offer(backend, s, offer, secret, coins);
    else if (step == ACCEPT)
        nh_accept(backend, s, reply, key, offer, nhkex_offer_bytes(s), coins);
    else if (step == FINALIZE)
        nh_finalize(backend, s, key, secret, reply, nhkex_reply_bytes(s));
    else
        kept[0] = coins[0];
    kept[1] = 0;
}

static __attribute__((noinline)) void run(const struct nh_backend *backend, const nhkex_scheme *s,
                                          enum step last)
{
    memcpy(left_before, left, DEPTH);
    for (size_t i = 0; i < sizeof(coins); i++)
        coins[i]++;
    for (enum step step = OFFER; step < last; step++)
        call(backend, s, step);
    visit_dead_stack();
    call(backend, s, last);
    visit_dead_stack();
}

static bool leaves_nothing(const struct nh_backend *backend, const nhkex_scheme *s, enum step step)
{
    /* The first run sets up tables. Static, or the callees would save this counter on the stack. */
    static volatile int runs;

    for (runs = 0; runs < 3; runs++)
        run(backend, s, step);
    return memcmp(left, left_before, DEPTH - OWN_FRAMES) == 0;
}

int main(void)
{
    const struct nh_backend *backend;
    const nhkex_scheme *s;
    bool clean = !leaves_nothing(nh_backend_at(0), nhkex_scheme_at(0), PLANTED);

    if (!clean)
        puts("the planted secret went unseen");
    for (size_t b = 0; (backend = nh_backend_at(b)); b++)
        for (size_t i = 0; (s = nhkex_scheme_at(i)); i++)
            for (enum step step = OFFER; step < PLANTED; step++)
                if (!leaves_nothing(backend, s, step)) {
                    printf("%s, %s: step %d\n", nh_backend_name(backend), nhkex_scheme_name(s),
                           step);
                    clean = false;
                }
    return !clean;
}
