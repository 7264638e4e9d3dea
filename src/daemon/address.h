/* Addresses as users write them and as logs show them. No I/O. */
#ifndef NHKEX_DAEMON_ADDRESS_H
#define NHKEX_DAEMON_ADDRESS_H

#include <netdb.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <sys/un.h>

#define ADDRESS_TEXT_BYTES 128
#define MAX_SITES 16

/* One socket address. */
union site {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

/* Where a name leads, in the order to try. */
struct sites {
    unsigned count;
    union site at[MAX_SITES];
};

struct address {
    const char *text;
    char host[254]; /* empty unless it needs a lookup */
    char port[6];
    struct sites sites; /* empty if it does */
};

/* Takes PORT (both loopback addresses), HOST:PORT, [V6]:PORT or unix:PATH, and keeps a pointer to
 * the text. Returns NULL, or what is wrong. */
const char *address_parse(struct address *address, const char *text);

/* Leaves out duplicates, and what does not fit. */
void sites_from_lookup(struct sites *sites, const struct addrinfo *results);

socklen_t site_size(const union site *site);
bool site_equals(const union site *a, const union site *b);

/* Returns `text`. */
const char *site_format(char text[ADDRESS_TEXT_BYTES], const union site *site);

#endif
