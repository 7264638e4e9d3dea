/* The programs' set-up of their libraries. */
#ifndef NHKEX_CHANNEL_LIBGCRYPT_H
#define NHKEX_CHANNEL_LIBGCRYPT_H

#include <stdbool.h>

/* Sets up libsodium and libgcrypt. Call it before anything else in src/channel or src/hybrid, and
 * before the first thread starts. False if libgcrypt is older than 1.9.2, or is in FIPS mode. */
bool nh_crypto_init(void);

#endif
