#include "core/portable/vec.h"

#include "core/kernels/table.h"

const struct nh_backend nh_portable = {.name = "portable", KERNELS};
