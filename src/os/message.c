#include "os/message.h"

#include "channel/utf8.h"
#include "os/io.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TEXT_BYTES sizeof(((struct error *)0)->text)

const char *program_name = "nhkex";
const char *command_name;
void (*message_writer)(const char *line, size_t len);

/* A text that is too long loses its middle: the cause stands after the name of the file. */
__attribute__((format(printf, 2, 0))) static void format_text(char text[TEXT_BYTES],
                                                              const char *format, va_list args)
{
    char whole[16 * TEXT_BYTES];
    const int half = TEXT_BYTES / 2 - 2;

    vsnprintf(whole, sizeof whole, format, args);
    size_t len = strlen(whole);
    if (len < TEXT_BYTES)
        memcpy(text, whole, len + 1);
    else
        snprintf(text, TEXT_BYTES, "%.*s...%.*s", half, whole, half, whole + len - half);
}

void message_escape(char *out, const char *text)
{
    while (*text) {
        uint32_t point;
        size_t len = utf8_decode(text, &point);

        if (len == 0 || utf8_is_control(point)) {
            out += sprintf(out, "\\x%02x", (unsigned char)*text++);
        } else {
            out = mempcpy(out, text, len);
            text += len;
        }
    }
    *out = '\0';
}

__attribute__((format(printf, 2, 0))) static void print_line(const char *suffix, const char *format,
                                                             va_list args)
{
    char text[TEXT_BYTES], escaped[4 * TEXT_BYTES], line[5 * TEXT_BYTES];

    format_text(text, format, args);
    message_escape(escaped, text);
    snprintf(line, sizeof line, "%s: %s%s\n", program_name, escaped, suffix);
    if (message_writer)
        message_writer(line, strlen(line));
    else
        write_all(STDERR_FILENO, line, strlen(line));
}

bool error_set(struct error *error, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    format_text(error->text, format, args);
    va_end(args);
    error->number = 0;
    return false;
}

bool error_set_errno(struct error *error, const char *format, ...)
{
    const int number = errno;
    char start[TEXT_BYTES];
    va_list args;

    va_start(args, format);
    format_text(start, format, args);
    va_end(args);
    error_set(error, "%s: %s", start, strerror(number));
    error->number = number;
    return false;
}

void report(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    print_line("", format, args);
    va_end(args);
}

int fail(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    print_line("", format, args);
    va_end(args);
    return STATUS_FAILED;
}

int fail_usage(const char *format, ...)
{
    char hint[80];
    va_list args;

    snprintf(hint, sizeof hint, "; see '%s %s%s--help'", program_name,
             command_name ? command_name : "", command_name ? " " : "");
    va_start(args, format);
    print_line(hint, format, args);
    va_end(args);
    return STATUS_USAGE;
}
