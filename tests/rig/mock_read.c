/* A read for LD_PRELOAD that fails with the errno $MOCK_ERROR on one file: the one that
 * $MOCK_FAILING is a link to, while that exists. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

ssize_t read(int fd, void *data, size_t size)
{
    __typeof__(read) *real = dlsym(RTLD_NEXT, "read");
    const char *path = getenv("MOCK_FAILING");
    const char *error = getenv("MOCK_ERROR");
    struct stat failing, file;

    if (path && error && stat(path, &failing) == 0 && fstat(fd, &file) == 0 &&
        file.st_dev == failing.st_dev && file.st_ino == failing.st_ino) {
        errno = (int)strtol(error, NULL, 10);
        return -1;
    }
    return real(fd, data, size);
}
