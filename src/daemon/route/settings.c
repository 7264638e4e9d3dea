#include "daemon/route/settings.h"

#include <fnmatch.h>
#include <string.h>

const struct target_setting *settings_target(const struct settings *settings, const char *service)
{
    for (size_t i = 0; i < settings->target_count; i++)
        if (strcmp(settings->targets[i].service, service) == 0)
            return &settings->targets[i];
    return NULL;
}

bool settings_have_rule(const struct settings *settings, const char *service)
{
    for (size_t i = 0; i < settings->rule_count; i++)
        if (strcmp(settings->rules[i].service, service) == 0)
            return true;
    return false;
}

bool settings_allow(const struct settings *settings, const char *service, const char *peer)
{
    for (size_t i = 0; i < settings->rule_count; i++) {
        const struct rule_setting *rule = &settings->rules[i];

        if (strcmp(rule->service, service) == 0 && fnmatch(rule->pattern, peer, 0) == 0)
            return true;
    }
    return !settings_have_rule(settings, service);
}

bool settings_have_key_directory(const struct settings *settings)
{
    for (size_t i = 0; i < settings->key_count; i++)
        if (settings->keys[i].is_directory)
            return true;
    return false;
}
