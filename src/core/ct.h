/* Helpers for constant time. */
#ifndef NHKEX_CORE_CT_H
#define NHKEX_CORE_CT_H

#include <stddef.h>
#include <stdint.h>

/* Marks bytes that were computed from secrets but are public, for the constant-time test. */
#if !defined(NH_CHECK_SECRETS)
#define nh_declassify(p, size) ((void)0)
#elif defined(NH_MEMORY_SANITIZER)
#include <sanitizer/msan_interface.h>
#define nh_declassify(p, size) __msan_unpoison(p, size)
#else
#include <valgrind/memcheck.h>
#define nh_declassify(p, size) ((void)VALGRIND_MAKE_MEM_DEFINED(p, size))
#endif

/* All ones if x is not zero. The volatile hides from the optimiser that there are two cases. */
static inline uint64_t nh_nonzero_mask(uint64_t x)
{
    volatile uint64_t bit = (x | (0 - x)) >> 63;

    return 0 - bit;
}

#endif
