#include "core/random.h"

#include "core/nhkex.h"

#include <errno.h>
#include <sys/random.h>

/* Not libsodium's generator: its set-up takes a lock that a fork can leave held, and it aborts
 * when it has no source. */
int nh_fresh_coins(void *coins, size_t size)
{
    for (size_t have = 0; have < size;) {
        ssize_t got = getrandom((uint8_t *)coins + have, size - have, 0);

        if (got > 0)
            have += (size_t)got;
        else if (got == 0 || errno != EINTR)
            return NHKEX_ERR_RANDOM;
    }
    return 0;
}
