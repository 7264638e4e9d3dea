/* Fresh coins from the system. */
#ifndef NHKEX_CORE_RANDOM_H
#define NHKEX_CORE_RANDOM_H

#include <stddef.h>

/* Returns 0 or NHKEX_ERR_RANDOM. */
int nh_fresh_coins(void *coins, size_t size);

#endif
