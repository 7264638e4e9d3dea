#include "core/kernels.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#if defined(__x86_64__)
/* Each needs all that the next one needs, so a CPU runs a tail of this list. */
static const struct nh_backend *const backends[] = {&nh_avx512, &nh_avx2, &nh_portable};

/* The compiler's check counts a feature only if the system also saves its registers. */
static size_t first_usable(void)
{
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi") ||
        !__builtin_cpu_supports("bmi2"))
        return 2;
#ifndef NH_EMULATED_AVX512
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512vl") || !__builtin_cpu_supports("avx512vbmi") ||
        !__builtin_cpu_supports("avx512vbmi2") || !__builtin_cpu_supports("avx512bitalg") ||
        !__builtin_cpu_supports("avx512vnni"))
        return 1;
#endif
    return 0;
}
#elif defined(__arm__) && defined(__ARM_FP)
#include <sys/auxv.h>

static const struct nh_backend *const backends[] = {&nh_neon, &nh_portable};

/* ARMv6 has no NEON, and in ARMv7 it is optional. */
static size_t first_usable(void)
{
    return getauxval(AT_HWCAP) & HWCAP_ARM_NEON ? 0 : 1;
}
#else
static const struct nh_backend *const backends[] = {
#ifdef __aarch64__
    &nh_neon,
#endif
    &nh_portable,
};

static size_t first_usable(void)
{
    return 0;
}
#endif

enum { BACKEND_COUNT = sizeof(backends) / sizeof(const struct nh_backend *) };

const struct nh_backend *nh_backend_at(size_t index)
{
    size_t first = first_usable();
    return index < BACKEND_COUNT - first ? backends[first + index] : NULL;
}

const struct nh_backend *nh_backend_find(const char *name)
{
    for (size_t i = first_usable(); name && i < BACKEND_COUNT; i++)
        if (strcmp(backends[i]->name, name) == 0)
            return backends[i];
    return NULL;
}

const char *nh_backend_name(const struct nh_backend *backend)
{
    return backend->name;
}

const struct nh_backend *nh_backend_active(void)
{
    /* Threads that race here store the same pointer to constant data. */
    static _Atomic(const struct nh_backend *) active;
    const struct nh_backend *backend = atomic_load_explicit(&active, memory_order_relaxed);

    if (!backend) {
        backend = nh_backend_find(secure_getenv("NHKEX_BACKEND"));
        if (!backend)
            backend = nh_backend_at(0);
        atomic_store_explicit(&active, backend, memory_order_relaxed);
    }
    return backend;
}
