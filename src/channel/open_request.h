/* The data of an OPEN record: length[1] | service | origin. On use 2, the service may be
 * SERVICE.PEER. */
#ifndef NHKEX_CHANNEL_OPEN_REQUEST_H
#define NHKEX_CHANNEL_OPEN_REQUEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NH_MAX_SERVICE_BYTES 32
#define NH_DEFAULT_SERVICE "default"
#define NH_KEY_SERVICE "_key"
#define NH_ORIGIN_V4_BYTES 12
#define NH_ORIGIN_V6_BYTES 36
#define NH_MAX_NAME_BYTES 255 /* of SERVICE.PEER */
#define NH_MAX_OPEN_BYTES (1 + NH_MAX_NAME_BYTES + NH_ORIGIN_V6_BYTES)

/* A connection's source address, destination address, source port and destination port, in
 * network order. Empty for a Unix socket. */
struct nh_origin {
    uint8_t len;
    uint8_t bytes[NH_ORIGIN_V6_BYTES];
};

struct nh_open_request {
    char service[NH_MAX_SERVICE_BYTES + 1];
    struct nh_origin origin;
    const char *peer; /* that exposes the service, or NULL if the receiver does */
};

/* Whether it has 1 to 32 of a-z, 0-9 and '-'. NH_KEY_SERVICE does not. */
bool nh_is_service_name(const char *name, size_t len);

/* Returns the length. */
size_t nh_open_request_write(uint8_t out[NH_MAX_OPEN_BYTES], const struct nh_open_request *request);

/* The request may point to `peer`. */
bool nh_open_request_read(struct nh_open_request *request, char peer[NH_MAX_NAME_BYTES],
                          const uint8_t *data, size_t len);

#endif
