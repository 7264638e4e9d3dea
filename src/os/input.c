#include "os/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool path_is_standard(const char *path)
{
    return !path || strcmp(path, "-") == 0;
}

/* Stops one byte past the limit. A descriptor may have been left non-blocking by its owner. */
static bool fill(struct input *input, int fd)
{
    while (input->len <= INPUT_LIMIT) {
        ssize_t got = read(fd, input->data + input->len, INPUT_LIMIT + 1 - input->len);

        if (got == 0)
            break;
        if (got > 0)
            input->len += got;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool input_read_fd(struct input *input, int fd, const char *name, struct error *error)
{
    /* Pages that are never touched cost nothing, and growing would leave copies behind. */
    *input = (struct input){.name = name, .data = malloc(INPUT_LIMIT + 1)};

    if (!input->data || fstat(fd, &input->stat) != 0 || !fill(input, fd))
        error_set(error, "%s: cannot read: %s", name, strerror(errno));
    else if (input->len > INPUT_LIMIT)
        error_set(error, "%s: too large: over the limit of 1 MiB; is this the right file?", name);
    else
        return true;
    input_free(input);
    return false;
}

bool input_read(struct input *input, const char *path, struct error *error)
{
    if (path_is_standard(path))
        return input_read_fd(input, STDIN_FILENO, "standard input", error);

    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return error_set(error, "%s: cannot open: %s", path, strerror(errno));
    bool done = input_read_fd(input, fd, path, error);
    close(fd);
    return done;
}

void input_free(struct input *input)
{
    if (input->data)
        sodium_memzero(input->data, input->len);
    free(input->data);
    input->data = NULL;
    input->len = 0;
}
