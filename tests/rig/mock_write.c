/* A write for LD_PRELOAD that freezes one folder, $MOCK_DISK. While that holds a file "frozen", a
 * write to any file in it waits, and shows so by making a folder "stuck-FD" there. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void wait_for_disk(const char *disk, int fd)
{
    char link[32], path[PATH_MAX] = "", frozen[PATH_MAX], stuck[PATH_MAX];

    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) < 0 || strncmp(path, disk, strlen(disk)) != 0)
        return;
    snprintf(frozen, sizeof frozen, "%s/frozen", disk);
    snprintf(stuck, sizeof stuck, "%s/stuck-%d", disk, fd);
    while (access(frozen, F_OK) == 0) {
        mkdir(stuck, 0700);
        usleep(10000);
    }
}

ssize_t write(int fd, const void *data, size_t size)
{
    __typeof__(write) *real = dlsym(RTLD_NEXT, "write");
    const char *disk = getenv("MOCK_DISK");

    if (disk)
        wait_for_disk(disk, fd);
    return real(fd, data, size);
}
