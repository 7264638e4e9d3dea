#include "hybrid/hash.h"

#include <sodium.h>
#include <string.h>

enum {
    BLOCK_BYTES = 64,
    INNER_PAD = 0x36,
    OUTER_PAD = 0x5c,
    HASH_STACK_BYTES = 1024, /* a library leaves the state of a hash in its dead frames */
};

void nh_sha256(uint8_t out[NH_HASH_BYTES], const void *first, size_t first_len, const void *second,
               size_t second_len)
{
    nh_sha256_parts(out, (struct nh_part[]){{first, first_len}, {second, second_len}}, 2);
    sodium_stackzero(HASH_STACK_BYTES);
}

/* RFC 2104 over parts[1] onward; parts[0] is room for the padded key. libgcrypt's own HMAC
 * allocates, so it can fail, and it takes twice as long on inputs this short. */
static void hmac_parts(uint8_t out[NH_HASH_BYTES], const uint8_t key[NH_HASH_BYTES],
                       struct nh_part parts[], int count)
{
    uint8_t block[BLOCK_BYTES + NH_HASH_BYTES] = {0};

    memcpy(block, key, NH_HASH_BYTES);
    for (size_t i = 0; i < BLOCK_BYTES; i++)
        block[i] ^= INNER_PAD;
    parts[0] = (struct nh_part){block, BLOCK_BYTES};
    nh_sha256_parts(block + BLOCK_BYTES, parts, count);

    for (size_t i = 0; i < BLOCK_BYTES; i++)
        block[i] ^= INNER_PAD ^ OUTER_PAD;
    parts[0] = (struct nh_part){block, sizeof block};
    nh_sha256_parts(out, parts, 1);
    sodium_memzero(block, sizeof block);
}

void nh_hmac(uint8_t out[NH_HASH_BYTES], const uint8_t key[NH_HASH_BYTES], const void *data,
             size_t len)
{
    hmac_parts(out, key, (struct nh_part[]){{0}, {data, len}}, 2);
    sodium_stackzero(HASH_STACK_BYTES);
}

void nh_hkdf(uint8_t *const outputs[], const uint8_t salt[NH_HASH_BYTES], const uint8_t *material,
             size_t len, const char *info)
{
    struct nh_part previous = {"", 0};
    uint8_t root[NH_HASH_BYTES];

    hmac_parts(root, salt, (struct nh_part[]){{0}, {material, len}}, 2);
    for (uint8_t number = 1; *outputs; number++, outputs++) {
        struct nh_part parts[] = {{0}, previous, {info, strlen(info)}, {&number, 1}};

        hmac_parts(*outputs, root, parts, 4);
        previous = (struct nh_part){*outputs, NH_HASH_BYTES};
    }
    sodium_memzero(root, sizeof root);
    sodium_stackzero(HASH_STACK_BYTES);
}
