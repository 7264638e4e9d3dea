#include "daemon/config.h"

#include <stdlib.h>

void *config_allocate(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);

    if (!memory)
        exit(fail("out of memory"));
    return memory;
}
