/* No secret remains on the stack or in a vector register after a call: runs that differ only in
 * their secrets must leave the very same bytes there. That also covers every value computed from a
 * secret. */
#include "core/exchange.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { DEPTH = 1 << 18, OWN_FRAMES = 256 }; /* the top has this test's own saved registers */
enum step { OFFER, ACCEPT, FINALIZE, PLANTED_ON_STACK, PLANTED_IN_REGISTER };

/* Static, so that both runs use the same addresses. */
static uint8_t offer[NHKEX_MAX_OFFER_BYTES], reply[NHKEX_MAX_REPLY_BYTES], key[NHKEX_KEY_BYTES];
static uint8_t secret[NHKEX_MAX_SECRET_BYTES], coins[NHKEX_MAX_COINS_BYTES];
static struct {
    uint8_t registers[32 * 64], stack[DEPTH];
} left, left_before;

#define LOW "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define HIGH "16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
#define FOR_EACH(list, instruction, address)                                                       \
    __asm__ volatile(".irp r," list "\n" instruction "\n.endr" : : "r"(address) : "memory")

#ifdef __x86_64__
static inline void take_registers(void)
{
    if (__builtin_cpu_supports("avx512f"))
        FOR_EACH(LOW "," HIGH, "vmovdqu64 %%zmm\\r, 64*\\r(%0)", left.registers);
    else if (__builtin_cpu_supports("avx"))
        FOR_EACH(LOW, "vmovdqu %%ymm\\r, 64*\\r(%0)", left.registers);
    else
        FOR_EACH(LOW, "movdqu %%xmm\\r, 64*\\r(%0)", left.registers);
}
#define PLANT_IN_REGISTER(secret) FOR_EACH("15", "movdqu (%0), %%xmm\\r", secret)
#elif defined(__arm__)
#include <sys/auxv.h>

/* The library sees what a 64-bit kernel reports, which is NEON but not the 32 registers. */
unsigned long __real_getauxval(unsigned long type), __wrap_getauxval(unsigned long type);
unsigned long __wrap_getauxval(unsigned long type)
{
    return __real_getauxval(type) & ~(type == AT_HWCAP ? HWCAP_ARM_VFPD32 : 0UL);
}

/* Only the assembler is told of NEON, so the compiler leaves d16 to d31 alone. */
#define WITH_NEON(instruction, address)                                                            \
    __asm__ volatile(".fpu neon\n" instruction : : "r"(address) : "memory")

static inline void take_registers(void)
{
    WITH_NEON("vstmia %0, {d0-d15}", left.registers);
    WITH_NEON("vstmia %0, {d16-d31}", left.registers + 16 * sizeof(double));
}
#define PLANT_IN_REGISTER(secret) WITH_NEON("vld1.8 {d31}, [%0]", secret)
#else
static inline void take_registers(void)
{
    FOR_EACH(LOW "," HIGH, "str q\\r, [%0, 64*\\r]", left.registers);
}
#define PLANT_IN_REGISTER(secret) FOR_EACH("31", "ldr q\\r, [%0]", secret)
#endif

static __attribute__((noinline)) void take_and_clear(volatile uint8_t *stack, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): that is the point */
        left.stack[i] = stack[i];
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
    else if (step == PLANTED_ON_STACK)
        kept[0] = coins[0];
    else
        PLANT_IN_REGISTER(coins);
    take_registers();
    kept[1] = 0;
}

/* Inlined, it could leave coins in registers that the library saves on the stack. */
static __attribute__((noinline)) void change_coins(void)
{
    for (size_t i = 0; i < sizeof(coins); i++)
        coins[i]++;
}

static __attribute__((noinline)) void run(const struct nh_backend *backend, const nhkex_scheme *s,
                                          enum step last)
{
    left_before = left;
    change_coins();
    for (enum step step = OFFER; step < last && step <= FINALIZE; step++)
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
    return memcmp(&left, &left_before, sizeof(left) - OWN_FRAMES) == 0;
}

int main(void)
{
    const struct nh_backend *backend;
    const nhkex_scheme *s;
    bool clean = !leaves_nothing(nh_backend_at(0), nhkex_scheme_at(0), PLANTED_ON_STACK) &&
                 !leaves_nothing(nh_backend_at(0), nhkex_scheme_at(0), PLANTED_IN_REGISTER);

    if (!clean)
        puts("a planted secret went unseen");
    for (size_t b = 0; (backend = nh_backend_at(b)); b++)
        for (size_t i = 0; (s = nhkex_scheme_at(i)); i++)
            for (enum step step = OFFER; step <= FINALIZE; step++)
                if (!leaves_nothing(backend, s, step)) {
                    printf("%s, %s: step %d\n", nh_backend_name(backend), nhkex_scheme_name(s),
                           step);
                    clean = false;
                }
    return !clean;
}
