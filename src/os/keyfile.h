/* Pre-shared keys from files, standard input ("-") and pipes. */
#ifndef NHKEX_OS_KEYFILE_H
#define NHKEX_OS_KEYFILE_H

#include "channel/key.h"
#include "os/input.h"

/* Refuses a regular file that everyone may read or write, naming the chmod to run. The error
 * starts with the file's name and never quotes its contents. Opening a FIFO waits for a writer. */
bool keyfile_load(uint8_t key[KEY_BYTES], const char *path, struct error *error);

/* The two halves of keyfile_load. */
bool keyfile_parse(uint8_t key[KEY_BYTES], const struct input *input, struct error *error);
bool keyfile_is_private(const struct input *input, struct error *error);

#endif
