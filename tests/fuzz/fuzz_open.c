/* The data of an OPEN: whatever is read is in order, and is written back as it was. */
#include "fuzz.h"

#include "channel/open_request.h"

void fuzz(struct source *source)
{
    uint8_t *data = exact_copy(source->data, source->len), again[NH_MAX_OPEN_BYTES];
    struct nh_open_request request;
    char peer[NH_MAX_NAME_BYTES];

    if (nh_open_request_read(&request, peer, data, source->len)) {
        REQUIRE(nh_is_service_name(request.service, strlen(request.service)) ||
                (!request.peer && strcmp(request.service, NH_KEY_SERVICE) == 0));
        REQUIRE(!request.peer || request.peer[0]);
        REQUIRE(nh_open_request_write(again, &request) == source->len);
        REQUIRE(memcmp(again, data, source->len) == 0);
    }
    free(data);
}
