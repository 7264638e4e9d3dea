/* Marks secrets as undefined, for valgrind or MemorySanitizer. One file of a program includes it.
 */
#ifndef NHKEX_TESTS_CT_MARKS_H
#define NHKEX_TESTS_CT_MARKS_H

#include "core/ct.h"

#ifdef NH_MEMORY_SANITIZER
#include <sanitizer/msan_interface.h>
#define classify __msan_poison
#define declassify __msan_unpoison
#else
#include <valgrind/memcheck.h>
#define classify (void)VALGRIND_MAKE_MEM_UNDEFINED
#define declassify (void)VALGRIND_MAKE_MEM_DEFINED
#endif

/* Takes the place of the library's, which does nothing. */
void nh_declassify(const void *p, size_t size)
{
    declassify(p, size);
}

static inline void make_secret(void *secret, size_t size)
{
    static uint8_t count;

    memset(secret, ++count, size);
    classify(secret, size);
}

static inline bool same_secrets(uint8_t *a, uint8_t *b, size_t size)
{
    nh_declassify(a, size);
    nh_declassify(b, size);
    return memcmp(a, b, size) == 0;
}

#endif
