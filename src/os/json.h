#ifndef NHKEX_OS_JSON_H
#define NHKEX_OS_JSON_H

#include <stdio.h>

/* Writes a JSON string with its quotes, or null for NULL. Invalid UTF-8 becomes U+FFFD. */
void json_string(FILE *out, const char *text);

#endif
