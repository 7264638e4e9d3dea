/* Reads JSON in place. A value is a pointer to its first character, in a text that json_check has
 * passed. NULL stands for a missing value, and every call takes it. */
#ifndef NHKEX_OS_JSON_READ_H
#define NHKEX_OS_JSON_READ_H

#include <stdbool.h>
#include <stddef.h>

/* The value that the whole string holds. NULL if it is cut, malformed, or nested deeper than
 * JSON_MAX_DEPTH. */
const char *json_check(const char *text);

/* Names are compared as they are written, with their escapes. */
const char *json_member(const char *object, const char *name);

/* The first element of an array, and the one after an element. */
const char *json_first(const char *array);
const char *json_next(const char *element);

double json_to_number(const char *value); /* NAN unless it is a number */
bool json_is_string(const char *value, const char *text);

/* Copies as much of a string as fits, with '?' for all but printable ASCII. Any other value gives
 * the fallback. Returns `out`. */
const char *json_to_text(char *out, size_t size, const char *value, const char *fallback);

#endif
