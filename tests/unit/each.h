/* What the core's unit tests share. */
#ifndef NHKEX_TESTS_EACH_H
#define NHKEX_TESTS_EACH_H

#include "core/backend.h"
#include "core/nhkex.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

typedef void check_fn(const struct nh_backend *backend, const nhkex_scheme *s);

static inline void for_each_backend_and_scheme(void **state)
{
    check_fn *const *check = *state;

    for (size_t b = 0; nh_backend_at(b); b++)
        for (size_t i = 0; nhkex_scheme_at(i); i++)
            (*check)(nh_backend_at(b), nhkex_scheme_at(i));
}

/* A cmocka test that runs a check_fn on every backend and scheme. */
#define EACH(check)                                                                                \
    {                                                                                              \
#check, for_each_backend_and_scheme, NULL, NULL, (check_fn *[])                            \
        {                                                                                          \
            check                                                                                  \
        }                                                                                          \
    }

/* Seeded, so that every run sees the same inputs. */
static inline uint32_t next_random(void)
{
    static uint64_t state = 1;

    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32);
}

static inline void fill_random(void *out, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)out)[i] = (uint8_t)next_random();
}

#endif
