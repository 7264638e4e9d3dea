/* For vec_keep_below on byte shuffles: entry m lists the bytes of the lanes whose bits are set in
 * m, in order, and then anything. */
#ifndef NHKEX_CORE_KERNELS_KEEP_ORDER_H
#define NHKEX_CORE_KERNELS_KEEP_ORDER_H

#include "core/inline.h"

#include <stdalign.h>
#include <stddef.h>
#include <stdint.h>

/* The numbers of those lanes, one in each nibble. The list for a mask is that for the mask without
 * its lowest bit, moved on by a lane, and with lane 0 put in front if that bit is set. */
#define PREPEND(m, bit, rest) (((rest) + 0x11111111U) << 4 * ((m) >> (bit)&1))
#define PREPEND2(m, bit, rest) PREPEND(m, bit, PREPEND(m, (bit) + 1, rest))
#define KEPT(m) PREPEND2(m, 0, PREPEND2(m, 2, PREPEND2(m, 4, PREPEND2(m, 6, 0))))

/* Lane i is bytes 2i and 2i + 1. */
#define PLACE(m, at) ((KEPT(m) >> 4 * (at)&15) * 0x0202 + 0x0100)
#define PLACE4(m, at) PLACE(m, at), PLACE(m, (at) + 1), PLACE(m, (at) + 2), PLACE(m, (at) + 3)
#define ORDER(m) PLACE4(m, 0), PLACE4(m, 4)
#define ORDER4(m) ORDER(m), ORDER((m) + 1), ORDER((m) + 2), ORDER((m) + 3)
#define ORDER16(m) ORDER4(m), ORDER4((m) + 4), ORDER4((m) + 8), ORDER4((m) + 12)
#define ORDER64(m) ORDER16(m), ORDER16((m) + 16), ORDER16((m) + 32), ORDER16((m) + 48)

alignas(16) static const uint16_t keep_orders[] = {ORDER64(0), ORDER64(64), ORDER64(128),
                                                   ORDER64(192)};

INLINE const void *keep_order(size_t mask)
{
    return keep_orders + 8 * mask;
}

#endif
