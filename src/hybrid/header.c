#include "hybrid/header.h"

#include "core/scheme.h"

#include <string.h>

enum { AT_VERSION = 4, AT_USE, AT_SCHEME, AT_KEY_ID };

static const uint8_t magic[] = {'N', 'H', 'K', 'X'};

static uint8_t version_of(unsigned use)
{
    return use == NH_USE_FILES ? NH_FILES_VERSION : NH_TUNNEL_VERSION;
}

bool nh_header_has_magic(const uint8_t *bytes, size_t len)
{
    return memcmp(bytes, magic, len < sizeof magic ? len : sizeof magic) == 0;
}

void nh_header_write(uint8_t out[NH_HEADER_BYTES], const struct nh_header *header)
{
    memcpy(out, magic, sizeof magic);
    out[AT_VERSION] = version_of(header->use);
    out[AT_USE] = (uint8_t)header->use;
    out[AT_SCHEME] = header->scheme->id;
    memcpy(out + AT_KEY_ID, header->key_id, sizeof header->key_id);
}

enum nh_header_fault nh_header_read(struct nh_header *header, const uint8_t in[NH_HEADER_BYTES])
{
    if (!nh_header_has_magic(in, NH_HEADER_BYTES))
        return NH_HEADER_MAGIC;
    header->version = in[AT_VERSION];
    if (header->version != version_of(in[AT_USE]))
        return NH_HEADER_VERSION;
    if (in[AT_USE] < NH_USE_FILES || in[AT_USE] > NH_USE_REVERSE)
        return NH_HEADER_USE;
    header->use = in[AT_USE];
    header->scheme = nh_scheme_by_id(in[AT_SCHEME]);
    if (!header->scheme)
        return NH_HEADER_SCHEME;
    memcpy(header->key_id, in + AT_KEY_ID, sizeof header->key_id);
    return NH_HEADER_OK;
}
