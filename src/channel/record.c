#include "channel/record.h"

#include "hybrid/hash.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

enum { RECORDS_PER_KEY = 65536 };

void nh_direction_init(struct nh_direction *direction, const struct nh_cipher *cipher,
                       const uint8_t key[NH_CIPHER_KEY_BYTES])
{
    direction->cipher = cipher;
    direction->count = 0;
    memcpy(direction->key, key, sizeof direction->key);
}

static void rekey(struct nh_direction *direction)
{
    static const char label[] = "nhkex rekey";

    nh_hmac(direction->key, direction->key, label, sizeof label - 1);
}

/* Moves on to the next record: sets its key, and returns its count. */
static uint64_t next_count(struct nh_direction *direction)
{
    if (direction->count > 0 && direction->count % RECORDS_PER_KEY == 0)
        rekey(direction);
    return direction->count++;
}

static size_t min_length(const struct nh_direction *direction)
{
    return 1 + (size_t)direction->cipher->tag_bytes;
}

static size_t max_data(const struct nh_direction *direction)
{
    return NH_MAX_RECORD_LENGTH - min_length(direction);
}

size_t nh_sealed_bytes(const struct nh_direction *direction, size_t len)
{
    const size_t records = len == 0 ? 1 : 1 + (len - 1) / max_data(direction);

    return len + records * (NH_LENGTH_BYTES + min_length(direction));
}

static size_t seal_one(struct nh_direction *direction, uint8_t *out, enum nh_record_type type,
                       uint8_t *data, size_t len)
{
    const size_t length = min_length(direction) + len;
    const uint8_t borrowed = data[-1];
    const uint64_t count = next_count(direction);

    out[0] = (uint8_t)(length >> 8);
    out[1] = (uint8_t)length;
    data[-1] = (uint8_t)type;
    nh_aead_seal(direction->cipher, out + NH_LENGTH_BYTES, data - 1, len + 1, NULL, 0, count,
                 direction->key);
    data[-1] = borrowed;
    return NH_LENGTH_BYTES + length;
}

size_t nh_record_seal(struct nh_direction *direction, uint8_t *out, enum nh_record_type type,
                      uint8_t *data, size_t len)
{
    const size_t most = max_data(direction);
    size_t written = 0;

    for (; len > most; data += most, len -= most)
        written += seal_one(direction, out + written, type, data, most);
    return written + seal_one(direction, out + written, type, data, len);
}

static enum nh_read_result open_one(struct nh_reader *reader, struct nh_record *record,
                                    uint8_t *out, const uint8_t *sealed)
{
    struct nh_direction *direction = &reader->direction;
    const uint8_t borrowed = out[-1];
    const uint64_t count = next_count(direction);
    const size_t len = reader->length - min_length(direction);
    const bool opened =
        nh_aead_open(direction->cipher, out - 1, sealed, len + 1, NULL, 0, count, direction->key);
    const uint8_t type = out[-1];

    out[-1] = borrowed;
    *record = (struct nh_record){type, len};
    free(reader->partial);
    reader->partial = NULL;
    reader->length = reader->have = reader->length_bytes = 0;
    return opened ? NH_READ_RECORD : NH_READ_FORGED;
}

/* Returns where the next `count` bytes are. */
static const uint8_t *consume(const uint8_t **input, size_t *len, size_t count)
{
    *input += count;
    *len -= count;
    return *input - count;
}

enum nh_read_result nh_record_read(struct nh_reader *reader, struct nh_record *record, uint8_t *out,
                                   const uint8_t **input, size_t *len)
{
    for (; reader->length_bytes < NH_LENGTH_BYTES; reader->length_bytes++) {
        if (*len == 0)
            return NH_READ_MORE;
        reader->length = (uint16_t)(reader->length << 8 | *consume(input, len, 1));
    }
    if (reader->length < min_length(&reader->direction))
        return NH_READ_TOO_SHORT;
    if (*len == 0)
        return NH_READ_MORE;

    const size_t missing = (size_t)reader->length - reader->have;
    const size_t count = *len < missing ? *len : missing;

    if (count == reader->length)
        return open_one(reader, record, out, consume(input, len, count));
    if (!reader->partial)
        reader->partial = malloc(reader->length);
    if (!reader->partial)
        return NH_READ_NO_MEMORY;
    memcpy(reader->partial + reader->have, consume(input, len, count), count);
    reader->have += count;
    return count < missing ? NH_READ_MORE : open_one(reader, record, out, reader->partial);
}

void nh_reader_wipe(struct nh_reader *reader)
{
    free(reader->partial);
    sodium_memzero(reader, sizeof *reader);
}
