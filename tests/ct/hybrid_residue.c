/* The library's public exchange leaves no secret on the stack or in a register: runs that differ
 * only in their secrets must leave the very same bytes there. It prints the most stack that a call
 * took.
 *
 * Signals make both visible on any architecture. A handler runs the call on a stack of our own, and
 * the kernel writes the registers to that stack when it delivers a signal right after the call. */
#include "core/nhkex.h"
#include "core/wipe.h"

#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

enum { STACK_BYTES = 1 << 18, UNUSED = 0xa5, ATTEMPTS = 6 };
enum step { PUBLIC_KEY, TO_TEXT, FROM_TEXT, OFFER, ACCEPT, NO_REPLY, FINALIZE, PLANTED };
enum place { STACK, REGISTERS };
enum keys { NO_KEY, SHARED_KEY, IDENTITIES };

/* Static, so that all runs use the same addresses, and none of it is in a saved register. */
static uint8_t stack[STACK_BYTES], left[STACK_BYTES], left_before[STACK_BYTES], counter;
static uint8_t secrets[2][NHKEX_KEY_BYTES], publics[2][NHKEX_KEY_BYTES], key[NHKEX_KEY_BYTES];
static char offer[NHKEX_MAX_MESSAGE_BYTES], reply[NHKEX_MAX_MESSAGE_BYTES];
static char fingerprint[NHKEX_FINGERPRINT_BYTES], line[NHKEX_MAX_KEY_TEXT_BYTES];
static nhkex_options offering, accepting;
static nhkex_state state;
static volatile enum step step;
static volatile bool failed;
static const uint8_t *volatile top; /* of the call's frames */
static size_t deepest;

/* Never zero, and never the same twice in a row. */
static void fill(void *out, size_t size)
{
    counter += 2;
    memset(out, counter | 1, size);
}

/* Takes the place of the C library's. */
ssize_t getrandom(void *out, size_t size, unsigned flags)
{
    (void)flags;
    fill(out, size);
    return (ssize_t)size;
}

static __attribute__((noinline)) void plant(void)
{
    volatile double secret = key[0] + 256 * key[1];

    secret *= secret; /* arithmetic puts it in a floating-point register too */
}

static __attribute__((noinline)) int call(void)
{
    switch (step) {
    case PUBLIC_KEY:
        return nhkex_public_key(publics[1], secrets[1]) | nhkex_public_key(publics[0], secrets[0]);
    case TO_TEXT:
        return !nhkex_key_to_text(line, NHKEX_IDENTITY, secrets[0]);
    case FROM_TEXT:
        return nhkex_key_from_text(key, NHKEX_IDENTITY, line, strlen(line));
    case OFFER:
        return nhkex_exchange_offer(&offering, offer, &state);
    case ACCEPT:
        return nhkex_exchange_accept(&accepting, reply, key, fingerprint, offer, strlen(offer));
    case NO_REPLY:
        return !nhkex_exchange_finalize(&offering, key, fingerprint, &state, offer, strlen(offer));
    case FINALIZE:
        return nhkex_exchange_finalize(&offering, key, fingerprint, &state, reply, strlen(reply));
    default:
        plant();
        return 0;
    }
}

static void on_signal(int number)
{
    top = __builtin_frame_address(0);
    if (number == SIGUSR1)
        failed |= call() != 0;
}

static __attribute__((noinline)) void run(enum step last, enum place place)
{
    memcpy(left_before, left, sizeof left);
    fill(secrets[0], sizeof secrets[0]);
    fill(secrets[1], sizeof secrets[1]);
    for (step = PUBLIC_KEY; step < last; step++)
        failed |= call() != 0;
    memset(stack, UNUSED, sizeof stack);
    nh_clear_registers();
    if (place == REGISTERS)
        failed |= call() != 0;
    raise(place == STACK ? SIGUSR1 : SIGUSR2);
    memcpy(left, stack, sizeof left);
}

static __attribute__((noinline)) void note_depth(void)
{
    const uint8_t *lowest = stack;

    while (*lowest == UNUSED)
        lowest++;
    if (top > lowest && (size_t)(top - lowest) > deepest)
        deepest = (size_t)(top - lowest);
}

/* The first attempt may set up tables, and a switch of tasks can change how the kernel saves the
 * registers. Every attempt has the same two sets of secrets, so a trace of them shows in all. */
static bool leaves_nothing(enum step last, enum place place)
{
    static volatile int runs;

    for (runs = 0; runs < 2 * ATTEMPTS; runs++) {
        counter = runs & 1 ? 0x50 : 0;
        run(last, place);
        note_depth();
        if (runs & 1 && memcmp(left, left_before, sizeof left) == 0)
            return true;
    }
    return false;
}

static bool every_step_is_clean(const char *scheme, enum keys keys)
{
    bool clean = true;

    offering = accepting = (nhkex_options){scheme, .psk = keys == SHARED_KEY ? secrets[0] : NULL};
    if (keys == IDENTITIES) {
        offering = (nhkex_options){scheme, .identity = secrets[0], .peer = publics[1]};
        accepting = (nhkex_options){scheme, .identity = secrets[1], .peer = publics[0]};
    }
    for (enum step last = PUBLIC_KEY; last <= FINALIZE; last++)
        for (enum place place = STACK; place <= REGISTERS; place++)
            if (!leaves_nothing(last, place)) {
                printf("%s, keys %d: step %d leaves a trace in place %d\n", scheme, keys, last,
                       place);
                clean = false;
            }
    return clean;
}

int main(void)
{
    static const char *const schemes[] = {"newhope", "mlkem1024", "newhope1024-cca"};
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
    bool clean = true;

    if (sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) != 0 ||
        sigaction(SIGUSR1, &action, NULL) != 0 || sigaction(SIGUSR2, &action, NULL) != 0)
        return 2;
    for (enum keys keys = NO_KEY; keys <= IDENTITIES; keys++)
        clean &= every_step_is_clean(schemes[keys], keys);
    if (leaves_nothing(PLANTED, STACK) || leaves_nothing(PLANTED, REGISTERS)) {
        puts("a planted secret went unseen");
        clean = false;
    }
    printf("%zu\n", deepest);
    return failed || !clean;
}
