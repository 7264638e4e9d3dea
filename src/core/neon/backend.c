#include "core/neon/vec.h"

#include "core/kernels/table.h"

const struct nh_backend nh_neon = {.name = "neon", .tier = 1, KERNELS};
