#include "channel/hash.h"

#include <gcrypt.h>
#include <sodium.h>
#include <string.h>

#define LEAST_LIBGCRYPT "1.9.2"

enum {
    BLOCK_BYTES = 64,
    INNER_PAD = 0x36,
    OUTER_PAD = 0x5c,
    HASH_STACK_BYTES = 1024, /* libgcrypt leaves the state of a hash in its dead frames */
};

bool nh_crypto_init(void)
{
    if (sodium_init() < 0)
        return false;
    if (!gcry_check_version(LEAST_LIBGCRYPT))
        return false;
    /* Its locked pool would cover only a few of our secrets, and all threads would share a mutex.
     */
    gcry_control(GCRYCTL_DISABLE_SECMEM, 0);
    gcry_control(GCRYCTL_INITIALIZATION_FINISHED, 0);
    /* FIPS mode has no ChaCha20, and GCRYCTL_NO_FIPS_MODE cannot undo the system's setting. */
    return !gcry_fips_mode_active();
}

static gcry_buffer_t part(const void *data, size_t len)
{
    return (gcry_buffer_t){.data = (void *)data, .len = len};
}

/* Without flags, this works on the stack and fails only for an unknown algorithm. */
static void hash_parts(uint8_t out[NH_HASH_BYTES], const gcry_buffer_t parts[], int count)
{
    gcry_md_hash_buffers(GCRY_MD_SHA256, 0, out, parts, count);
}

void nh_sha256(uint8_t out[NH_HASH_BYTES], const void *first, size_t first_len, const void *second,
               size_t second_len)
{
    hash_parts(out, (gcry_buffer_t[]){part(first, first_len), part(second, second_len)}, 2);
    sodium_stackzero(HASH_STACK_BYTES);
}

/* RFC 2104 over parts[1] onward; parts[0] is room for the padded key. libgcrypt's own HMAC
 * allocates, so it can fail, and it takes twice as long on inputs this short. */
static void hmac_parts(uint8_t out[NH_HASH_BYTES], const uint8_t key[NH_HASH_BYTES],
                       gcry_buffer_t parts[], int count)
{
    uint8_t block[BLOCK_BYTES + NH_HASH_BYTES] = {0};

    memcpy(block, key, NH_HASH_BYTES);
    for (size_t i = 0; i < BLOCK_BYTES; i++)
        block[i] ^= INNER_PAD;
    parts[0] = part(block, BLOCK_BYTES);
    hash_parts(block + BLOCK_BYTES, parts, count);

    for (size_t i = 0; i < BLOCK_BYTES; i++)
        block[i] ^= INNER_PAD ^ OUTER_PAD;
    parts[0] = part(block, sizeof block);
    hash_parts(out, parts, 1);
    sodium_memzero(block, sizeof block);
}

void nh_hmac(uint8_t out[NH_HASH_BYTES], const uint8_t key[NH_HASH_BYTES], const void *data,
             size_t len)
{
    hmac_parts(out, key, (gcry_buffer_t[]){{0}, part(data, len)}, 2);
    sodium_stackzero(HASH_STACK_BYTES);
}

void nh_hkdf(uint8_t *const outputs[], const uint8_t salt[NH_HASH_BYTES], const uint8_t *material,
             size_t len, const char *info)
{
    gcry_buffer_t previous = part("", 0);
    uint8_t root[NH_HASH_BYTES];

    hmac_parts(root, salt, (gcry_buffer_t[]){{0}, part(material, len)}, 2);
    for (uint8_t number = 1; *outputs; number++, outputs++) {
        gcry_buffer_t parts[] = {{0}, previous, part(info, strlen(info)), part(&number, 1)};

        hmac_parts(*outputs, root, parts, 4);
        previous = part(*outputs, NH_HASH_BYTES);
    }
    sodium_memzero(root, sizeof root);
    sodium_stackzero(HASH_STACK_BYTES);
}
