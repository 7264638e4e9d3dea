/* A tunnel's records: length[2] | AEAD(type[1] | data).
 *
 * The type is sealed and opened where it stands, in the byte before the data, so no byte of a
 * stream is copied to make room for it. That byte must be writable, and is put back afterwards. */
#ifndef NHKEX_CHANNEL_RECORD_H
#define NHKEX_CHANNEL_RECORD_H

#include "channel/cipher.h"

#define NH_LENGTH_BYTES 2
#define NH_MAX_RECORD_LENGTH 65535
#define NH_MAX_RECORD_OVERHEAD (NH_LENGTH_BYTES + 1 + NH_MAX_TAG_BYTES)

enum nh_record_type { NH_DATA, NH_END, NH_ABORT, NH_OPEN, NH_PING, NH_RETIRE, NH_CONNECTED };

/* One direction of a link. Wipe it after use. */
struct nh_direction {
    const struct nh_cipher *cipher;
    uint64_t count;
    uint8_t key[NH_CIPHER_KEY_BYTES];
};

/* Takes a link's bytes in pieces of any size. Start from all zeros and set `direction`. */
struct nh_reader {
    struct nh_direction direction;
    uint8_t *partial; /* allocated only while a record is split between pieces */
    uint16_t length;  /* of the record in hand */
    uint16_t have;    /* how much of it is in `partial` */
    uint8_t length_bytes;
};

struct nh_record {
    uint8_t type; /* not checked */
    size_t len;
};

enum nh_read_result {
    NH_READ_RECORD,
    NH_READ_MORE, /* the input is used up */
    NH_READ_FORGED,
    NH_READ_TOO_SHORT,
    NH_READ_NO_MEMORY,
};

void nh_direction_init(struct nh_direction *direction, const struct nh_cipher *cipher,
                       const uint8_t key[NH_CIPHER_KEY_BYTES]);

/* What nh_record_seal makes of `len` bytes. */
size_t nh_sealed_bytes(const struct nh_direction *direction, size_t len);

/* Seals the data as one record, or as many as it needs. Returns the bytes written. */
size_t nh_record_seal(struct nh_direction *direction, uint8_t *out, enum nh_record_type type,
                      uint8_t *data, size_t len);

/* Consumes input up to the end of the next record, and puts its data at `out`, which needs room
 * for `reader->have + *len` bytes. After a result past NH_READ_MORE, only wipe the reader. */
enum nh_read_result nh_record_read(struct nh_reader *reader, struct nh_record *record, uint8_t *out,
                                   const uint8_t **input, size_t *len);

void nh_reader_wipe(struct nh_reader *reader);

#endif
