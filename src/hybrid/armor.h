/* A message as text: base64 of `body | checksum` between two marker lines. */
#ifndef NHKEX_HYBRID_ARMOR_H
#define NHKEX_HYBRID_ARMOR_H

#include "hybrid/handshake.h"

#define CHECKSUM_BYTES 8
#define ARMOR_MAX_BODY (NH_HEADER_BYTES + CHECKSUM_BYTES + NH_MAX_MESSAGE2_BYTES)
#define ARMOR_MAX_TEXT (ARMOR_MAX_BODY * 3 / 2 + 128)

enum armor_kind { ARMOR_OFFER, ARMOR_REPLY, ARMOR_ANY };

struct armor {
    enum armor_kind kind;
    size_t len;
    uint8_t body[ARMOR_MAX_BODY + CHECKSUM_BYTES];
};

/* The start of the SHA-256. It shows damage, and is no defence. */
void nh_checksum(uint8_t sum[CHECKSUM_BYTES], const uint8_t *data, size_t len);

/* Whether the last CHECKSUM_BYTES are the checksum of the rest. */
bool nh_checksum_matches(const uint8_t *data, size_t len);

/* Returns the length of the text, which a NUL follows. */
size_t nh_armor_write(char text[ARMOR_MAX_TEXT], const struct armor *armor);

/* Reads the next block of that kind from the text before `end`, and moves `*text` past
 * it. False if there is none. Otherwise `*problem` is NULL, or what is wrong and what to do.
 *
 * Only the letters of the markers count. Between them, several ways to tell the base64 from what
 * mail and chat add are tried, and the checksum says which is right. */
bool nh_armor_next(struct armor *armor, const char **problem, enum armor_kind kind,
                   const char **text, const char *end);

/* Whether the text has an END marker. */
bool nh_armor_has_end(const char *text, const char *end);

#endif
