/* Finds a message file in text as people pass it on: a mail thread, a chat log, a saved page. */
#ifndef NHKEX_CHANNEL_MESSAGE_SEARCH_H
#define NHKEX_CHANNEL_MESSAGE_SEARCH_H

#include "hybrid/message_file.h"

/* Whether a whole message is one that the caller can use. */
typedef bool message_filter(const struct message_file *message, const void *context);

/* Finds the first whole message of that kind that passes the filter, which may be NULL. If none
 * passes and none is damaged, it gives the first, for the caller to say why that will not do.
 * Returns NULL, or what is wrong and what to do. Time and memory are linear in `len`. */
const char *message_search(struct message_file *message, enum armor_kind kind, const uint8_t *text,
                           size_t len, message_filter *filter, const void *context);

#endif
