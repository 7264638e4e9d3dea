/* Tells which secret a file holds, so that no output destroys one by a slip. */
#ifndef NHKEX_CLI_SECRET_KIND_H
#define NHKEX_CLI_SECRET_KIND_H

/* A key is one kind, whatever its format. */
enum secret_kind { NO_SECRET, SECRET_KEY, SECRET_IDENTITY, SECRET_STATE };

/* NO_SECRET also for anything but a regular file that can be read. */
enum secret_kind secret_kind_at(const char *path);

/* Such as "an identity". */
const char *secret_kind_name(enum secret_kind kind);

#endif
