/* For vec_keep_below on byte shuffles: entry m lists the bytes of the lanes whose bits are set in
 * m, in order, and then anything. */
#ifndef NHKEX_CORE_KERNELS_KEEP_ORDER_H
#define NHKEX_CORE_KERNELS_KEEP_ORDER_H

__extension__ typedef unsigned __int128 keep_entry;

/* The list for a mask is that for the mask without its lowest bit, moved on by a lane, and with
 * lane 0 (bytes 0 and 1) put in front if that bit is set. */
#define NEXT_LANE ((keep_entry)0x0202020202020202 << 64 | 0x0202020202020202)
#define PREPEND(m, bit, rest)                                                                      \
    (((rest) + NEXT_LANE) << 16 * ((m) >> (bit)&1) | ((m) >> (bit)&1) << 8)
#define PREPEND2(m, bit, rest) PREPEND(m, bit, PREPEND(m, (bit) + 1, rest))
#define ORDER(m) PREPEND2(m, 0, PREPEND2(m, 2, PREPEND2(m, 4, PREPEND2(m, 6, 0))))
#define ORDER4(m) ORDER(m), ORDER((m) + 1), ORDER((m) + 2), ORDER((m) + 3)
#define ORDER16(m) ORDER4(m), ORDER4((m) + 4), ORDER4((m) + 8), ORDER4((m) + 12)
#define ORDER64(m) ORDER16(m), ORDER16((m) + 16), ORDER16((m) + 32), ORDER16((m) + 48)

static const keep_entry keep_order[256] = {ORDER64(0), ORDER64(64), ORDER64(128), ORDER64(192)};

#endif
