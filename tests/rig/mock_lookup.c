/* A getaddrinfo for LD_PRELOAD that never asks DNS. Every name leads to the numeric addresses in
 * the file $MOCK_LOOKUP. With none the lookup fails, and while the file says "hang" it waits.
 * For a name that starts with "silent" it waits for ever. */
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void read_answer(char *text, int size)
{
    const char *path = getenv("MOCK_LOOKUP");
    FILE *file = path ? fopen(path, "r") : NULL;

    if (!file || !fgets(text, size, file))
        text[0] = '\0';
    if (file)
        fclose(file);
}

int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **results)
{
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    const struct addrinfo numeric = {.ai_socktype = hints->ai_socktype, .ai_flags = AI_NUMERICHOST};
    struct addrinfo **tail = results;
    char answer[256], *rest;

    while (name && strncmp(name, "silent", 6) == 0)
        pause();
    for (read_answer(answer, sizeof answer); strcmp(answer, "hang") == 0;
         read_answer(answer, sizeof answer))
        usleep(10000);
    for (char *host = strtok_r(answer, " ", &rest); host; host = strtok_r(NULL, " ", &rest))
        if (real(host, service, &numeric, tail) == 0)
            tail = &(*tail)->ai_next;
    return tail == results ? EAI_NONAME : 0;
}
