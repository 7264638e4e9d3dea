/* Keys of all three kinds from files, standard input ("-") and pipes. */
#ifndef NHKEX_OS_KEYFILE_H
#define NHKEX_OS_KEYFILE_H

#include "channel/key.h"
#include "os/input.h"

/* Refuses a regular file that everyone may write or, unless it is a public key, read, and says
 * what to do about it. The error starts with the file's name and never quotes its contents.
 * Opening a FIFO waits for a writer. */
bool keyfile_load(uint8_t key[KEY_BYTES], enum key_kind kind, const char *path,
                  struct error *error);

/* The same for an open file, which it leaves open. */
bool keyfile_load_fd(uint8_t key[KEY_BYTES], enum key_kind kind, int fd, const char *name,
                     struct error *error);

/* Like keyfile_load, but a bad mode only sets `warning`, whose text is otherwise left alone.
 * `parse` is key_parse or key_parse_any_format. */
bool keyfile_load_or_warn(uint8_t key[KEY_BYTES], enum key_kind kind, key_parser *parse,
                          const char *path, struct error *warning, struct error *error);

#endif
