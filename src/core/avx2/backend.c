#include "core/avx2/vec.h"

#include "core/kernels/table.h"

const struct nh_backend nh_avx2 = {.name = "avx2", .tier = 1, KERNELS};
