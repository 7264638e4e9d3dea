/* The handshake's primitives from libgcrypt, which uses the CPU's SHA-256 instructions. They share
 * this file with nh_crypto_init, so that they are linked exactly where libgcrypt is set up. */
#include "channel/libgcrypt.h"

#include "channel/cipher.h"
#include "hybrid/primitives.h"

#include <gcrypt.h>
#include <sodium.h>

#define LEAST_LIBGCRYPT "1.9.2"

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

/* Without flags, this works on the stack and fails only for an unknown algorithm. */
void nh_sha256_parts(uint8_t out[NH_HASH_BYTES], const struct nh_part parts[], int count)
{
    gcry_buffer_t buffers[NH_MAX_PARTS];

    for (int i = 0; i < count; i++)
        buffers[i] = (gcry_buffer_t){.data = (void *)parts[i].data, .len = parts[i].len};
    gcry_md_hash_buffers(GCRY_MD_SHA256, 0, out, buffers, count);
}

void nh_chachapoly_seal(uint8_t *out, const uint8_t *plain, size_t len,
                        const uint8_t ad[NH_HASH_BYTES], uint8_t count,
                        const uint8_t key[NH_HASH_BYTES])
{
    nh_aead_seal(nh_chacha20poly1305, out, plain, len, ad, NH_HASH_BYTES, count, key);
}

bool nh_chachapoly_open(uint8_t *out, const uint8_t *sealed, size_t len,
                        const uint8_t ad[NH_HASH_BYTES], uint8_t count,
                        const uint8_t key[NH_HASH_BYTES])
{
    return nh_aead_open(nh_chacha20poly1305, out, sealed, len, ad, NH_HASH_BYTES, count, key);
}

void nh_chachapoly_forget(void)
{
    nh_aead_forget();
}
