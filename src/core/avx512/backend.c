#include "core/avx512/vec.h"

#include "core/kernels/table.h"

const struct nh_backend nh_avx512 = {
    .name = "avx512", .tier = 2, .packs_exactly = true, .narrower = &nh_avx2, KERNELS};
