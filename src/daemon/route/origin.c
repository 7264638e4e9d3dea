#include "daemon/route/origin.h"

#include <string.h>

enum { LOCAL_V2 = 0x20, PROXY_V2 = 0x21 };
enum { UNSPECIFIED = 0x00, TCP_V4 = 0x11, TCP_V6 = 0x21, TLV_PEER = 0xe0 };
enum { MAX_NAME_BYTES = 255 };

static uint8_t *put_host(uint8_t *out, const union sockaddr_any *address)
{
    if (address->any.sa_family == AF_INET)
        return mempcpy(out, &address->v4.sin_addr, sizeof address->v4.sin_addr);
    return mempcpy(out, &address->v6.sin6_addr, sizeof address->v6.sin6_addr);
}

static uint8_t *put_number(uint8_t *out, size_t number)
{
    return mempcpy(out, (uint8_t[]){(uint8_t)(number >> 8), (uint8_t)number}, 2);
}

void origin_of_socket(struct nh_origin *origin, int fd, const union sockaddr_any *from)
{
    union sockaddr_any to = {0};
    uint8_t *out = origin->bytes;

    if (from->any.sa_family != AF_UNIX && getsockname(fd, &to.any, &(socklen_t){sizeof to}) == 0) {
        sockaddr_unmap(&to);
        out = put_host(put_host(out, from), &to);
        out = put_number(put_number(out, sockaddr_port(from)), sockaddr_port(&to));
    }
    origin->len = (uint8_t)(out - origin->bytes);
}

size_t proxy_header_write(uint8_t out[MAX_PREAMBLE_BYTES], const struct nh_origin *origin,
                          const char *peer)
{
    static const uint8_t signature[] = {13, 10, 13, 10, 0, 13, 10, 'Q', 'U', 'I', 'T', 10};
    const size_t name_len = peer ? strnlen(peer, MAX_NAME_BYTES) : 0;
    uint8_t *end = mempcpy(out, signature, sizeof signature);

    *end++ = origin->len == 0 ? LOCAL_V2 : PROXY_V2; /* HAProxy refuses PROXY with no address */
    *end++ = origin->len == 0 ? UNSPECIFIED : origin->len == NH_ORIGIN_V4_BYTES ? TCP_V4 : TCP_V6;
    end = put_number(end, origin->len + (peer ? 3 + name_len : 0));
    end = mempcpy(end, origin->bytes, origin->len);
    if (peer) {
        *end++ = TLV_PEER;
        end = mempcpy(put_number(end, name_len), peer, name_len);
    }
    return (size_t)(end - out);
}
