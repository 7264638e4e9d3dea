#include "daemon/net/address.h"

#include <arpa/inet.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_"
#define BLANKS " \t\r\n"
#define UNIX_PREFIX "unix:"

static bool is_made_of(const char *text, const char *characters)
{
    return text[strspn(text, characters)] == '\0';
}

bool sockaddr_from_path(union sockaddr_any *sockaddr, const char *path)
{
    *sockaddr = (union sockaddr_any){.local.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof sockaddr->local.sun_path)
        return false;
    memcpy(sockaddr->local.sun_path, path, strlen(path) + 1);
    return true;
}

static const char *parse_path(struct sockaddr_list *list, const char *path)
{
    if (!*path)
        return "the path is missing";
    if (path[0] == '@')
        return "abstract sockets are not taken, since any user could bind or reach one; write "
               "unix:/a/path, or unix:./@name for a file of that name";
    if (!sockaddr_from_path(list->at, path))
        return LONG_PATH_FAULT;
    list->count = 1;
    return NULL;
}

/* Adds the host if it is an address of that family. */
static bool add_number(struct sockaddr_list *list, int family, const char *host, in_port_t port)
{
    union sockaddr_any *sockaddr = &list->at[list->count];
    const bool is_v4 = family == AF_INET;

    if (inet_pton(family, host, is_v4 ? (void *)&sockaddr->v4.sin_addr : &sockaddr->v6.sin6_addr) !=
        1)
        return false;
    sockaddr->any.sa_family = (sa_family_t)family;
    *(is_v4 ? &sockaddr->v4.sin_port : &sockaddr->v6.sin6_port) = htons(port);
    sockaddr_unmap(sockaddr);
    list->count++;
    return true;
}

/* An IPv6 address with a zone, as in [fe80::1%eth0], is left to the lookup. */
static const char *parse_host(struct address *address, const char *host, size_t len, in_port_t port)
{
    const bool bracketed = len >= 2 && host[0] == '[' && host[len - 1] == ']';
    char *name = address->host;

    if (bracketed) {
        host++;
        len -= 2;
    }
    if (len == 0)
        return "the host is missing; write PORT for loopback, or 0.0.0.0:PORT for every interface";
    if (len == 1 && host[0] == '*')
        return "for every interface, write 0.0.0.0:PORT or [::]:PORT";
    if (len >= sizeof address->host)
        return "the host name is too long";
    memcpy(name, host, len);
    if (add_number(&address->literal, bracketed ? AF_INET6 : AF_INET, name, port)) {
        name[0] = '\0';
        return NULL;
    }
    if (bracketed)
        return strchr(name, '%') ? NULL : "that is not an IPv6 address";
    if (strchr(name, ':'))
        return "write HOST:PORT, or an IPv6 address in brackets, as in [::1]:7000";
    if (is_made_of(name, DIGITS "."))
        return "that is not an IPv4 address";
    return is_made_of(name, NAME_CHARACTERS) ? NULL : "that is not a host name";
}

static const char *parse_trimmed(struct address *address, const char *text)
{
    const char *colon = strrchr(text, ':');
    const char *digits = colon ? colon + 1 : text;

    if (strncmp(text, UNIX_PREFIX, strlen(UNIX_PREFIX)) == 0)
        return parse_path(&address->literal, text + strlen(UNIX_PREFIX));
    if (strstr(text, "://"))
        return "that is a URL; write only HOST:PORT";
    if (text[0] == '/' || strncmp(text, "./", 2) == 0)
        return "for a Unix socket, write unix:PATH";
    if (!*digits || !is_made_of(digits, DIGITS))
        return "no port number; write PORT, HOST:PORT, [V6]:PORT or unix:PATH";

    const unsigned long port = strtoul(digits, NULL, 10);

    if (port < 1 || port > UINT16_MAX)
        return "the port must be from 1 to 65535";
    snprintf(address->port, sizeof address->port, "%lu", port);
    if (colon)
        return parse_host(address, text, (size_t)(colon - text), (in_port_t)port);
    add_number(&address->literal, AF_INET, "127.0.0.1", (in_port_t)port);
    add_number(&address->literal, AF_INET6, "::1", (in_port_t)port);
    return NULL;
}

const char *address_parse(struct address *address, const char *text)
{
    const char *start = text + strspn(text, BLANKS);
    size_t len = strlen(start);
    char trimmed[2 * sizeof address->host];

    memset(address, 0, sizeof *address);
    address->text = text;
    while (len > 0 && strchr(BLANKS, start[len - 1]))
        len--;
    if (len >= sizeof trimmed)
        return "the address is too long";
    snprintf(trimmed, sizeof trimmed, "%.*s", (int)len, start);
    return parse_trimmed(address, trimmed);
}

socklen_t sockaddr_size(const union sockaddr_any *sockaddr)
{
    switch (sockaddr->any.sa_family) {
    case AF_INET:
        return sizeof sockaddr->v4;
    case AF_INET6:
        return sizeof sockaddr->v6;
    default:
        return sizeof sockaddr->local;
    }
}

bool sockaddr_equals(const union sockaddr_any *a, const union sockaddr_any *b)
{
    return memcmp(&a->any, &b->any, sockaddr_size(a)) == 0;
}

unsigned sockaddr_port(const union sockaddr_any *sockaddr)
{
    if (sockaddr->any.sa_family == AF_UNIX)
        return 0;
    return ntohs(sockaddr->any.sa_family == AF_INET ? sockaddr->v4.sin_port
                                                    : sockaddr->v6.sin6_port);
}

bool sockaddr_covers(const union sockaddr_any *a, const union sockaddr_any *b)
{
    const int family = a->any.sa_family;
    const bool is_wildcard =
        (family == AF_INET && b->any.sa_family == AF_INET && a->v4.sin_addr.s_addr == INADDR_ANY) ||
        (family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&a->v6.sin6_addr));

    return is_wildcard ? sockaddr_port(a) == sockaddr_port(b) : sockaddr_equals(a, b);
}

bool sockaddr_is_loopback(const union sockaddr_any *sockaddr)
{
    if (sockaddr->any.sa_family == AF_INET)
        return ntohl(sockaddr->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    return sockaddr->any.sa_family == AF_UNIX || IN6_IS_ADDR_LOOPBACK(&sockaddr->v6.sin6_addr);
}

void sockaddr_unmap(union sockaddr_any *sockaddr)
{
    const struct sockaddr_in6 v6 = sockaddr->v6;

    if (v6.sin6_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr))
        return;
    sockaddr->v6 = (struct sockaddr_in6){0};
    sockaddr->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = v6.sin6_port};
    memcpy(&sockaddr->v4.sin_addr, v6.sin6_addr.s6_addr + 12, sizeof sockaddr->v4.sin_addr);
}

void sockaddr_list_from_lookup(struct sockaddr_list *list, const struct addrinfo *results)
{
    memset(list, 0, sizeof *list);
    for (; results && list->count < MAX_SOCKADDRS; results = results->ai_next) {
        union sockaddr_any *sockaddr = &list->at[list->count];
        unsigned first = 0;

        memcpy(sockaddr, results->ai_addr, results->ai_addrlen);
        sockaddr_unmap(sockaddr);
        while (!sockaddr_equals(&list->at[first], sockaddr))
            first++;
        list->count += first == list->count;
    }
}

const char *sockaddr_format(char text[ADDRESS_TEXT_BYTES], const union sockaddr_any *sockaddr)
{
    char host[INET6_ADDRSTRLEN];

    if (sockaddr->any.sa_family == AF_INET)
        snprintf(text, ADDRESS_TEXT_BYTES, "%s:%u",
                 inet_ntop(AF_INET, &sockaddr->v4.sin_addr, host, sizeof host),
                 ntohs(sockaddr->v4.sin_port));
    else if (sockaddr->any.sa_family == AF_INET6)
        snprintf(text, ADDRESS_TEXT_BYTES, "[%s]:%u",
                 inet_ntop(AF_INET6, &sockaddr->v6.sin6_addr, host, sizeof host),
                 ntohs(sockaddr->v6.sin6_port));
    else
        snprintf(text, ADDRESS_TEXT_BYTES, UNIX_PREFIX "%.*s", (int)sizeof sockaddr->local.sun_path,
                 sockaddr->local.sun_path);
    return text;
}
