/* The keys that a command reads: --psk, or --identity and --peer. */
#ifndef NHKEX_CLI_KEYS_H
#define NHKEX_CLI_KEYS_H

#include "channel/key.h"
#include "hybrid/credential.h"
#include "os/message.h"
#include "os/options.h"

/* Loads one key. A file with an unsafe mode is taken, and keys_warn tells of it. */
int keys_load(uint8_t key[KEY_BYTES], enum key_kind kind, key_parser *parse, const char *path);
int keys_load_identity(struct nh_identity *identity, const char *path);

/* Call it after a success only, so that a failure stays one line. */
void keys_warn(void);

/* How `offer` and `accept` authenticate. */
struct key_options {
    struct opt psk, identity, peer;
};

extern const struct key_options key_options;

/* Exits like options_parse unless the options go together, and with --raw and --scheme. */
void keys_check_usage(const struct key_options *keys, const struct opt *raw,
                      const struct opt *scheme);

/* The keys of one side, as the library takes them. It holds secrets: wipe it. */
struct exchange_keys {
    nhkex_options options; /* points into this struct */
    uint8_t psk[KEY_BYTES], peer[KEY_BYTES];
    struct nh_identity identity;
    struct nh_credential credential; /* for its id, which tells the messages for these keys */
};

/* Leaves `options.scheme` as it is. */
int keys_load_all(struct exchange_keys *loaded, const struct key_options *keys, bool initiator);

#endif
