/* In assembly, because zero_call_used_regs skips zmm16 to zmm31, and clang 14 lacks it. */
#include "core/wipe.h"

#define LOW "0,1,2,3,4,5,6,7"
#define MIDDLE "8,9,10,11,12,13,14,15"
#define HIGH "16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

/* Repeats an instruction, with each member of the list as \r. */
#define FOR_EACH(list, instruction) __asm__ volatile(".irp r," list "\n" instruction "\n.endr")

/* The calling convention lets a function change these registers, so none is named as clobbered.
 * The compiler must then know no more of the function than that convention. */
#if __has_attribute(noipa)
#define OPAQUE __attribute__((noipa))
#else
#define OPAQUE __attribute__((noinline))
#endif

#if defined(__x86_64__)
OPAQUE static void clear_avx512(void)
{
    FOR_EACH(HIGH, "vpxord %zmm\\r, %zmm\\r, %zmm\\r");
    FOR_EACH(LOW, "kxorw %k\\r, %k\\r, %k\\r");
}

OPAQUE static void clear_upper_halves(void)
{
    __asm__ volatile("vzeroupper");
}

OPAQUE static void clear_baseline(void)
{
    FOR_EACH(LOW "," MIDDLE, "pxor %xmm\\r, %xmm\\r");
    FOR_EACH("eax,ecx,edx,esi,edi,r8d,r9d,r10d,r11d", "xor %\\r, %\\r");
}

void nh_clear_registers(void)
{
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512f"))
        clear_avx512();
    if (__builtin_cpu_supports("avx"))
        clear_upper_halves();
    clear_baseline();
}
#elif defined(__aarch64__)
OPAQUE void nh_clear_registers(void)
{
    FOR_EACH(LOW "," HIGH, "movi v\\r\\().16b, #0");
    FOR_EACH(MIDDLE, "fmov d\\r, d\\r"); /* the lower halves belong to the caller */
    FOR_EACH(LOW "," MIDDLE ",16,17,18", "mov x\\r, #0");
}
#elif defined(__arm__) && defined(__ARM_FP)
#include <sys/auxv.h>

/* NEON implies 32 registers, and a 64-bit kernel reports only NEON. */
enum { HAS_32_DOUBLES = HWCAP_ARM_VFPD32 | HWCAP_ARM_NEON };

static const double zeros[16];

/* d8 to d15 belong to the caller. This calls nothing, or its return could restore r3. */
OPAQUE static void clear_baseline(void)
{
    __asm__ volatile("vldmia %0, {d0-d7}" : : "r"(zeros) : "memory");
    FOR_EACH("0,1,2,3,12", "mov r\\r, #0");
}

/* A build for 16 registers cannot name the upper ones, so their load is spelled as the coprocessor
 * instruction that it is. */
OPAQUE void nh_clear_registers(void)
{
    if (getauxval(AT_HWCAP) & HAS_32_DOUBLES)
        __asm__ volatile("ldcl p11, cr0, [%0], {32}" : : "r"(zeros) : "memory");
    clear_baseline();
}
#else
#if __has_attribute(zero_call_used_regs)
__attribute__((zero_call_used_regs("all")))
#endif
OPAQUE void
nh_clear_registers(void)
{
}
#endif
