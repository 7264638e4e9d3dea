/* The 15 bytes in clear that start every message file and every tunnel connection. */
#ifndef NHKEX_HYBRID_HEADER_H
#define NHKEX_HYBRID_HEADER_H

#include "core/nhkex.h"

#include <stdbool.h>

#define NH_HEADER_BYTES 15
#define NH_HEADER_KEY_ID_BYTES 8
#define NH_FILES_VERSION 1
#define NH_TUNNEL_VERSION 2

enum nh_use { NH_USE_FILES = 1, NH_USE_FORWARD = 2, NH_USE_REVERSE = 3 };

struct nh_header {
    enum nh_use use;
    const nhkex_scheme *scheme;
    uint8_t key_id[NH_HEADER_KEY_ID_BYTES];
    uint8_t version; /* as read; nh_header_write gives the version of the use */
};

enum nh_header_fault {
    NH_HEADER_OK,
    NH_HEADER_MAGIC,
    NH_HEADER_VERSION,
    NH_HEADER_USE,
    NH_HEADER_SCHEME,
};

/* Whether these bytes, however few, can be the start of a header. */
bool nh_header_has_magic(const uint8_t *bytes, size_t len);

void nh_header_write(uint8_t out[NH_HEADER_BYTES], const struct nh_header *header);

/* Names the first field that this release does not know. The fields before it are filled in. */
enum nh_header_fault nh_header_read(struct nh_header *header, const uint8_t in[NH_HEADER_BYTES]);

#endif
