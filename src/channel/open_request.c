#include "channel/open_request.h"

#include <string.h>

bool nh_is_service_name(const char *name, size_t len)
{
    for (size_t i = 0; i < len; i++)
        if (name[i] == '\0' || !strchr("abcdefghijklmnopqrstuvwxyz0123456789-", name[i]))
            return false;
    return len >= 1 && len <= NH_MAX_SERVICE_BYTES;
}

size_t nh_open_request_write(uint8_t out[NH_MAX_OPEN_BYTES], const struct nh_open_request *request)
{
    char *end = stpcpy((char *)out + 1, request->service);

    if (request->peer)
        end = stpcpy(stpcpy(end, "."), request->peer);
    out[0] = (uint8_t)(end - (char *)out - 1);
    memcpy(end, request->origin.bytes, request->origin.len);
    return 1U + out[0] + request->origin.len;
}

bool nh_open_request_read(struct nh_open_request *request, char peer[NH_MAX_NAME_BYTES],
                          const uint8_t *data, size_t len)
{
    if (len == 0 || data[0] >= len)
        return false;

    const char *name = (const char *)data + 1, *end = name + data[0];
    const char *dot = memchr(name, '.', data[0]);
    const size_t service_len = (size_t)((dot ? dot : end) - name), origin_len = len - 1 - data[0];
    const bool is_key =
        data[0] == strlen(NH_KEY_SERVICE) && memcmp(name, NH_KEY_SERVICE, data[0]) == 0;

    if (!is_key && !nh_is_service_name(name, service_len))
        return false;
    if (dot && (dot + 1 == end || memchr(name, '\0', data[0])))
        return false;
    if (origin_len != 0 && origin_len != NH_ORIGIN_V4_BYTES && origin_len != NH_ORIGIN_V6_BYTES)
        return false;
    *request =
        (struct nh_open_request){.origin.len = (uint8_t)origin_len, .peer = dot ? peer : NULL};
    memcpy(request->service, name, service_len);
    memcpy(request->origin.bytes, end, origin_len);
    if (dot)
        *(char *)mempcpy(peer, dot + 1, (size_t)(end - dot - 1)) = '\0';
    return true;
}
