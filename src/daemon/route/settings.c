#include "daemon/route/settings.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

const struct target_setting *settings_target(const struct settings *settings, const char *service)
{
    for (size_t i = 0; i < settings->target_count; i++)
        if (strcmp(settings->targets[i].service, service) == 0)
            return &settings->targets[i];
    return NULL;
}

static bool is_for_target(const struct rule_setting *rule, const char *service)
{
    return !rule->exposer[0] && strcmp(rule->service, service) == 0;
}

bool settings_have_rule(const struct settings *settings, const char *service)
{
    for (size_t i = 0; i < settings->rule_count; i++)
        if (is_for_target(&settings->rules[i], service))
            return true;
    return false;
}

bool settings_allow(const struct settings *settings, const char *service, const char *caller)
{
    for (size_t i = 0; i < settings->rule_count; i++)
        if (is_for_target(&settings->rules[i], service) &&
            fnmatch(settings->rules[i].caller, caller, 0) == 0)
            return true;
    return !settings_have_rule(settings, service);
}

bool settings_allow_join(const struct settings *settings, const char *service, const char *exposer,
                         const char *caller)
{
    for (size_t i = 0; i < settings->rule_count; i++) {
        const struct rule_setting *rule = &settings->rules[i];

        if (rule->exposer[0] && fnmatch(rule->service, service, 0) == 0 &&
            fnmatch(rule->exposer, exposer, 0) == 0 && fnmatch(rule->caller, caller, 0) == 0)
            return true;
    }
    return false;
}

bool settings_have_key_directory(const struct settings *settings)
{
    for (size_t i = 0; i < settings->key_count; i++)
        if (settings->keys[i].is_directory)
            return true;
    return false;
}

void settings_free(struct settings *settings)
{
    free(settings->keys);
    free(settings->targets);
    free(settings->rules);
    free(settings->entrances);
    free(settings->given);
    free(settings->words);
}
