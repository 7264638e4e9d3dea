/* Wipes the registers and the dead frames, where libsodium and libgcrypt leave secrets. */
#ifndef NHKEX_HYBRID_TRACES_H
#define NHKEX_HYBRID_TRACES_H

#include "core/wipe.h"

#include <sodium.h>

/* Inlined: on 32-bit ARM, a frame of its own would save a register before the wipe, and restore it
 * afterwards. */
static inline __attribute__((always_inline)) void nh_clear_traces(void)
{
    enum { LIBRARY_STACK_BYTES = 8192 };

    nh_clear_registers();
    sodium_stackzero(LIBRARY_STACK_BYTES);
}

#endif
