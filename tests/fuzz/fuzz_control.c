/* Any answer on the control socket is safe to show, and its fields are found where they are. */
#include "fuzz.h"

#include "daemon/admin/status.h"

#include <stdio.h>

static void show(const char *answer, bool as_json)
{
    struct status_view view = {.as_json = as_json};

    REQUIRE(status_view_add(&view, "control", answer));
    status_view_end(&view);
}

void fuzz(struct source *source)
{
    static const char start[] = "peer=";
    char *answer = calloc(1, sizeof start + source->len + 1);

    REQUIRE(answer && freopen("/dev/null", "w", stdout));
    memcpy(stpcpy(answer, start), source->data, source->len);
    REQUIRE(field_value(answer, "peer") == answer + strlen(start) && !field_value(answer, "pee"));
    for (int as_json = 0; as_json < 2; as_json++) {
        show(answer, as_json);
        show(answer + strlen(start), as_json);
    }
    free(answer);
}
