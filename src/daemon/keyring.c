#include "daemon/keyring.h"

#include <search.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

static bool is_same_option(const struct key_setting *a, const struct key_setting *b)
{
    return a->kind == b->kind && strcmp(a->path, b->path) == 0;
}

/* Where the source is in the list, or where it would be added. */
static struct key_source **place_of(struct keyring *keyring, const struct key_setting *setting)
{
    struct key_source **place = &keyring->sources;

    while (*place && !is_same_option((*place)->setting, setting))
        place = &(*place)->next;
    return place;
}

/* False if memory is short. */
static bool read_source(struct keyring *keyring, const struct settings *settings,
                        const struct key_setting *setting, struct notes *notes)
{
    struct key_source **place = place_of(keyring, setting);

    if (!*place && setting->is_pipe && settings->previous)
        return !notes_add(notes, NOTE_FAULT, "%s is no regular file, so it needs a restart",
                          setting->path);
    if (!*place && (*place = malloc(sizeof **place)))
        **place = (struct key_source){.setting = setting, .is_client = !is_server(settings)};
    return *place && key_source_read(*place, notes);
}

/* One reading. The peers' files compete for their keys and names, and these have won so far. */
struct registry {
    struct key_set *keys;
    void *by_name; /* a tree of those keys */
    struct notes *notes;
    struct nh_identity *identities;
    size_t identity_count;
    bool is_client, lacks_memory;
};

static size_t leaf_length(const char *path)
{
    const char *slash = strrchr(path, '/');

    return strlen(slash ? slash + 1 : path);
}

/* The oldest file counts, then the one with the shortest name, then the first. So a new file
 * displaces nobody, and a restart changes nothing. */
static int compare_files(const void *a, const void *b)
{
    const struct key_file *first = *(const struct key_file *const *)a;
    const struct key_file *second = *(const struct key_file *const *)b;
    const struct timespec *one = &first->status.st_mtim, *other = &second->status.st_mtim;

    if (one->tv_sec != other->tv_sec)
        return one->tv_sec < other->tv_sec ? -1 : 1;
    if (one->tv_nsec != other->tv_nsec)
        return one->tv_nsec < other->tv_nsec ? -1 : 1;
    if (leaf_length(first->path) != leaf_length(second->path))
        return leaf_length(first->path) < leaf_length(second->path) ? -1 : 1;
    return strcmp(first->path, second->path);
}

static int compare_key_names(const void *a, const void *b)
{
    return compare_peer_names(((const struct peer_key *)a)->name,
                              ((const struct peer_key *)b)->name);
}

/* The key that was found, if it is another peer's; or NULL. */
static const struct peer_key *rival_in(const struct peer_key *const *found, const char *name)
{
    return found && strcmp((*found)->name, name) != 0 ? *found : NULL;
}

/* Counts in the key that lies just past the end of the set, unless it clashes or is there. */
static bool grant(struct registry *registry, const struct key_file *file)
{
    struct key_set *keys = registry->keys;
    struct peer_key *key = &keys->list[keys->count];
    const struct peer_key *const *twin = tfind(key, &keys->by_id, compare_key_ids), *rival;

    key->name = file->peer;
    key->path = file->path;
    if ((rival = rival_in(twin, key->name)))
        return notes_add(registry->notes, NOTE_MINOR_FAULT,
                         "skipped %s: it holds the same key as %s; give each peer its own",
                         file->path, rival->path);
    if ((rival = rival_in(tfind(key, &registry->by_name, compare_key_names), key->name)))
        return notes_add(registry->notes, NOTE_MINOR_FAULT,
                         "skipped %s: but for case or a final dot, its name is that of %s",
                         file->path, rival->path);
    if (twin)
        return true;
    if (tsearch(key, &registry->by_name, compare_key_names) &&
        tsearch(key, &keys->by_id, compare_key_ids))
        keys->count++;
    else
        registry->lacks_memory = true;
    return !registry->lacks_memory;
}

/* A public key makes one credential with each of this side's identities. */
static void add_file(struct registry *registry, const struct key_file *file)
{
    const struct key_set *keys = registry->keys;
    const bool is_one_of_many = file->setting->is_directory;

    if (file->setting->kind == KEY_SHARED) {
        nh_credential_from_key(&keys->list[keys->count].credential, file->key);
        grant(registry, file);
        return;
    }
    for (size_t i = 0; i < registry->identity_count; i++) {
        const char *fault =
            nh_credential_from_identities(&keys->list[keys->count].credential,
                                          &registry->identities[i], file->key, registry->is_client);

        if (fault)
            notes_add(registry->notes, is_one_of_many ? NOTE_MINOR_FAULT : NOTE_FAULT, "%s%s: %s",
                      is_one_of_many ? "skipped " : "", file->path, fault);
        else if (!grant(registry, file))
            return;
    }
}

static void keep_node(void *key)
{
    (void)key;
}

/* `files` has room for all of the keyring's. */
static void make_credentials(struct registry *registry, struct keyring *keyring,
                             const struct settings *settings, const struct key_file **files)
{
    struct key_set *keys = registry->keys;
    size_t count = 0;

    for (size_t i = 0; i < settings->key_count; i++) {
        const struct key_source *source = *place_of(keyring, &settings->keys[i]);

        for (size_t j = 0; source && j < source->file_count; j++)
            if (source->setting->kind == KEY_IDENTITY)
                nh_identity_from_secret(&registry->identities[registry->identity_count++],
                                        source->files[j].key);
            else
                files[count++] = &source->files[j];
    }
    qsort(files, count, sizeof(struct key_file *), compare_files);
    keys->list = calloc(1 + count * (registry->identity_count > 0 ? registry->identity_count : 1),
                        sizeof *keys->list);
    registry->lacks_memory = !keys->list;
    for (size_t i = 0; i < count && !registry->lacks_memory; i++)
        add_file(registry, files[i]);
    if (keys->list)
        sodium_memzero(&keys->list[keys->count], sizeof *keys->list);
    sodium_memzero(registry->identities, registry->identity_count * sizeof *registry->identities);
    tdestroy(registry->by_name, keep_node);
}

bool keyring_read(struct keyring *keyring, const struct settings *settings, struct key_set *keys,
                  struct notes *notes)
{
    struct registry registry = {.keys = keys, .notes = notes, .is_client = !is_server(settings)};
    size_t count = 1;

    *keys = (struct key_set){0};
    for (size_t i = 0; i < settings->key_count; i++)
        registry.lacks_memory |= !read_source(keyring, settings, &settings->keys[i], notes);
    for (const struct key_source *source = keyring->sources; source; source = source->next)
        count += source->file_count;

    const struct key_file **files = calloc(count, sizeof(struct key_file *));

    registry.identities = calloc(settings->key_count + 1, sizeof *registry.identities);
    registry.lacks_memory |= !files || !registry.identities;
    if (!registry.lacks_memory)
        make_credentials(&registry, keyring, settings, files);
    free(files);
    free(registry.identities);
    return !registry.lacks_memory;
}

void keyring_keep_only(struct keyring *keyring, const struct settings *settings)
{
    struct keyring kept = {0};

    for (size_t i = 0; settings && i < settings->key_count; i++) {
        struct key_source **place = place_of(keyring, &settings->keys[i]), *source = *place;

        if (!source)
            continue;
        *place = source->next;
        source->next = kept.sources;
        kept.sources = source;
    }
    for (struct key_source *source; (source = keyring->sources); free(source)) {
        keyring->sources = source->next;
        key_source_wipe(source);
    }
    *keyring = kept;
}
