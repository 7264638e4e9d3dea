/* The parts of a key's line, for readers that first have to find it in other text. */
#ifndef NHKEX_HYBRID_KEY_LINE_H
#define NHKEX_HYBRID_KEY_LINE_H

#include "core/nhkex.h"

#include <stdbool.h>

#define NH_KEY_DIGITS 44

/* What stands before the base64, by kind. */
extern const char *const nh_key_prefixes[NHKEX_PUBLIC_KEY + 1];

/* False unless the digits are the base64 of 32 bytes. The time does not depend on valid ones. */
bool nh_key_decode(uint8_t key[NHKEX_KEY_BYTES], const char digits[NH_KEY_DIGITS]);

#endif
