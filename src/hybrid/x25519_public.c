/* On x86-64, libsodium 1.0.18 runs a whole Montgomery ladder for the base point, though it has
 * tables for the same point on the Edwards curve. So it multiplies there, and the result is mapped
 * with u = (1 + y) / (1 - y) (RFC 7748, section 4.1). libsodium's own map also checks the subgroup,
 * which costs more than the tables save. Only the public point is handled here. */
#include "hybrid/x25519_public.h"

#include <sodium.h>

#if !defined(__x86_64__) || SODIUM_LIBRARY_VERSION_MAJOR > 10

void nh_x25519_public(uint8_t public[32], const uint8_t secret[32])
{
    crypto_scalarmult_base(public, secret);
}

#else

#define LIMBS 5
#define LIMB_BITS 51
#define LIMB_MASK (((uint64_t)1 << LIMB_BITS) - 1)

__extension__ typedef unsigned __int128 wide;

/* A number modulo p = 2^255 - 19, as limbs below 2^53. */
struct element {
    uint64_t limb[LIMBS];
};

/* The result's limbs are below 2^51 + 2^13, since 2^255 = 19. */
static inline struct element multiply(struct element a, struct element b)
{
    struct element product;
    wide sum = 0;

#pragma GCC unroll 5
    for (int k = 0; k < LIMBS; k++) {
#pragma GCC unroll 5
        for (int i = 0; i < LIMBS; i++)
            sum += (wide)a.limb[i] * (i <= k ? b.limb[k - i] : 19 * b.limb[k - i + LIMBS]);
        product.limb[k] = (uint64_t)sum & LIMB_MASK;
        sum >>= LIMB_BITS;
    }
    product.limb[0] += 19 * (uint64_t)sum;
    product.limb[1] += product.limb[0] >> LIMB_BITS;
    product.limb[0] &= LIMB_MASK;
    return product;
}

/* a^(2^squarings) * b */
static struct element shift_and_multiply(struct element a, int squarings, struct element b)
{
    while (squarings-- > 0)
        a = multiply(a, a);
    return multiply(a, b);
}

/* a^(p - 2). In binary, p - 2 is 250 ones and then 01011, and onesN is a^(2^N - 1). */
static struct element invert(struct element a)
{
    const struct element ones2 = shift_and_multiply(a, 1, a);
    const struct element ones5 = shift_and_multiply(shift_and_multiply(ones2, 2, ones2), 1, a);
    const struct element ones10 = shift_and_multiply(ones5, 5, ones5);
    const struct element ones25 =
        shift_and_multiply(shift_and_multiply(ones10, 10, ones10), 5, ones5);
    const struct element ones50 = shift_and_multiply(ones25, 25, ones25);
    const struct element ones125 =
        shift_and_multiply(shift_and_multiply(ones50, 50, ones50), 25, ones25);
    const struct element ones250 = shift_and_multiply(ones125, 125, ones125);

    return shift_and_multiply(shift_and_multiply(ones250, 2, a), 3, ones2);
}

/* Leaves out bit 255, which is the sign of x. */
static struct element decode(const uint8_t bytes[32])
{
    struct element a = {{0}};

    for (int i = 0, bit = 0; i < LIMBS; i++)
        for (int place = 0; place < LIMB_BITS; place++, bit++)
            a.limb[i] |= (uint64_t)(bytes[bit >> 3] >> (bit & 7) & 1) << place;
    return a;
}

/* A product is below 2p. It is at least p exactly if adding 19 carries into bit 255. */
static void encode(uint8_t bytes[32], struct element a)
{
    uint64_t carry = 19;
    wide bits = 0;

    for (int i = 0; i < LIMBS; i++)
        carry = (a.limb[i] + carry) >> LIMB_BITS;
    a.limb[0] += 19 * carry;
    for (int byte = 0, i = 0; byte < 32; byte++, bits >>= 8) {
        if (i < LIMBS && i * LIMB_BITS < 8 * (byte + 1)) {
            bits += (wide)a.limb[i] << (i * LIMB_BITS - 8 * byte);
            i++;
        }
        bytes[byte] = (uint8_t)bits;
    }
    bytes[31] &= 0x7f;
}

void nh_x25519_public(uint8_t public[32], const uint8_t secret[32])
{
    struct element one_plus_y, one_minus_y;

    /* It clamps the secret as X25519 does, and writes the point even when it returns an error. */
    crypto_scalarmult_ed25519_base(public, secret);
    one_plus_y = decode(public);
    for (int i = 0; i < LIMBS; i++) /* 2p - y, so that no limb is negative */
        one_minus_y.limb[i] = 2 * (i == 0 ? LIMB_MASK - 18 : LIMB_MASK) - one_plus_y.limb[i];
    one_minus_y.limb[0]++;
    one_plus_y.limb[0]++;
    encode(public, multiply(one_plus_y, invert(one_minus_y)));
}

#endif
