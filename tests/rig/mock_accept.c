/* An accept4 for LD_PRELOAD whose sockets do not inherit SO_LINGER, as under gVisor. */
#include <dlfcn.h>
#include <sys/socket.h>

int accept4(int fd, __SOCKADDR_ARG address, socklen_t *len, int flags)
{
    __typeof__(accept4) *real = dlsym(RTLD_NEXT, "accept4");
    const int accepted = real(fd, address, len, flags);

    if (accepted >= 0)
        setsockopt(accepted, SOL_SOCKET, SO_LINGER, &(struct linger){0}, sizeof(struct linger));
    return accepted;
}
