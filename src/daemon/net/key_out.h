/* The disk's part of the key feed, and its hook. Every call blocks, so it is for a job. */
#ifndef NHKEX_DAEMON_KEY_OUT_H
#define NHKEX_DAEMON_KEY_OUT_H

#include "channel/key.h"
#include "os/replace.h"

/* Writes the key to a file that is not yet in its place, and keeps a pointer to the path. After a
 * success, call one of the next two. */
bool key_out_prepare(struct replacement *file, const char *path, const uint8_t key[KEY_BYTES],
                     struct error *error);
bool key_out_commit(struct replacement *file, struct error *error);
void key_out_discard(struct replacement *file);
void key_out_remove(const char *path);
uint64_t key_out_time(const char *path); /* 0 if there is no such file */

/* Runs PROGRAM PEER PATH. Its process group is killed at the timeout, or when this process ends. */
bool hook_run(const char *program, const char *peer, const char *path, uint64_t timeout_ms,
              struct error *error);

/* Whether hook_run could start it. */
bool hook_check(const char *program, struct error *error);

#endif
