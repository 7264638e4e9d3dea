/* The backends that this CPU can run, and the choice among them. */
#ifndef NHKEX_CORE_BACKEND_H
#define NHKEX_CORE_BACKEND_H

#include <stddef.h>

struct nh_backend;

const struct nh_backend *nh_backend_at(size_t index);       /* best first; NULL past the last */
const struct nh_backend *nh_backend_find(const char *name); /* NULL unless this CPU runs it */
const char *nh_backend_name(const struct nh_backend *backend);

/* The one that NHKEX_BACKEND names if this CPU runs it, else the best. */
const struct nh_backend *nh_backend_active(void);

#endif
