#include "daemon/route/services.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LEARNED = 64 };

/* Where the service is in the list, or where it would be added. */
static struct service **place_of(struct services *services, const char *name)
{
    struct service **place = &services->unnamed.next;

    while (*place && strcmp((*place)->name, name) != 0)
        place = &(*place)->next;
    return place;
}

/* NULL if memory is short. */
static struct service *add(struct services *services, const char *name)
{
    struct service **place = place_of(services, name);

    if (!*place && (*place = calloc(1, sizeof **place)))
        snprintf((*place)->name, sizeof(*place)->name, "%s", name);
    return *place;
}

static bool has_target(const struct service *service, const struct target_setting *setting)
{
    return service->target && strcmp(service->target->address->text, setting->address.text) == 0;
}

void services_commit(struct services *services, const struct settings *settings)
{
    for (size_t i = 0; i < settings->target_count; i++) {
        struct service *service = services_find(services, settings->targets[i].service);

        if (has_target(service, &settings->targets[i]))
            continue;
        remote_init(service->next_target, &settings->targets[i].address);
        service->next_target->replaced = service->target;
        service->target = service->next_target;
        service->next_target = NULL;
    }
}

bool services_prepare(struct services *services, const struct settings *settings)
{
    for (size_t i = 0; i < settings->target_count; i++) {
        struct service *service = add(services, settings->targets[i].service);

        if (!service || !(has_target(service, &settings->targets[i]) || service->next_target ||
                          (service->next_target = malloc(sizeof(struct remote)))))
            return false;
    }
    for (size_t i = 0; i < settings->entrance_count; i++)
        if (settings->entrances[i].kind == ENTRANCE_USERS &&
            !add(services, settings->entrances[i].service))
            return false;
    return true;
}

struct service *services_find(struct services *services, const char *name)
{
    struct service *service = *place_of(services, name);

    return service ? service : &services->unnamed;
}

struct service *services_learn(struct services *services, const char *name)
{
    if (!*place_of(services, name) && services->learned < MOST_LEARNED && add(services, name))
        services->learned++;
    return services_find(services, name);
}
