#include "daemon/keyring.h"

#include <search.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

bool keyring_init(struct keyring *keyring, const struct settings *settings)
{
    *keyring = (struct keyring){calloc(settings->key_count + 1, sizeof *keyring->sources),
                                settings->key_count, !is_server(settings)};
    for (size_t i = 0; keyring->sources && i < settings->key_count; i++)
        keyring->sources[i] =
            (struct key_source){.setting = &settings->keys[i], .is_client = keyring->is_client};
    return keyring->sources != NULL;
}

/* A peer's file, as it competes with the others for its key and its name. */
struct claim {
    const struct key_file *file;
    enum key_kind kind;
};

/* The claims that have been granted so far. */
struct registry {
    struct key_load *load;
    const struct key_file **origins; /* the file of each key in `load` */
    void *by_id, *by_name;           /* trees of those keys */
};

static size_t leaf_length(const char *path)
{
    const char *slash = strrchr(path, '/');

    return strlen(slash ? slash + 1 : path);
}

/* The oldest file counts, then the one with the shortest name, then the first. So a new file
 * displaces nobody, and a restart changes nothing. */
static int compare_claims(const void *a, const void *b)
{
    const struct key_file *first = ((const struct claim *)a)->file;
    const struct key_file *second = ((const struct claim *)b)->file;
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

/* The file of a key in that tree that matches this one, but is another peer's; or NULL. */
static const struct key_file *find_rival(const struct registry *registry, void *const *tree,
                                         int (*compare)(const void *, const void *),
                                         const struct peer_key *key)
{
    const struct peer_key *const *found = tfind(key, tree, compare);

    if (!found || strcmp((*found)->name, key->name) == 0)
        return NULL;
    return registry->origins[*found - registry->load->keys];
}

/* Counts in the key that lies just past the end of the load, unless it clashes or is there. */
static bool grant(struct registry *registry, const struct key_file *file)
{
    struct key_load *load = registry->load;
    struct peer_key *key = &load->keys[load->key_count];
    const struct key_file *rival;

    key->name = file->peer;
    if ((rival = find_rival(registry, &registry->by_id, compare_peer_keys, key)))
        return notes_add(&load->notes, NOTE_MINOR_FAULT,
                         "skipped %s: it holds the same key as %s; give each peer its own",
                         file->path, rival->path);
    if ((rival = find_rival(registry, &registry->by_name, compare_key_names, key)))
        return notes_add(&load->notes, NOTE_MINOR_FAULT,
                         "skipped %s: but for case or a final dot, its name is that of %s",
                         file->path, rival->path);
    if (tfind(key, &registry->by_id, compare_peer_keys))
        return true;
    registry->origins[load->key_count++] = file;
    load->failed |= !tsearch(key, &registry->by_id, compare_peer_keys) ||
                    !tsearch(key, &registry->by_name, compare_key_names);
    return true;
}

/* A public key makes one credential with each of this side's identities. */
static void grant_claim(struct registry *registry, const struct claim *claim,
                        const struct nh_identity *identities, size_t identity_count, bool is_client)
{
    struct key_load *load = registry->load;
    const struct key_file *file = claim->file;

    if (claim->kind == KEY_SHARED) {
        nh_credential_from_key(&load->keys[load->key_count].credential, file->key);
        grant(registry, file);
        return;
    }
    for (size_t i = 0; i < identity_count; i++) {
        const char *fault = nh_credential_from_identities(&load->keys[load->key_count].credential,
                                                          &identities[i], file->key, is_client);

        if (fault)
            notes_add(&load->notes, file->is_in_directory ? NOTE_MINOR_FAULT : NOTE_FAULT,
                      "%s%s: %s", file->is_in_directory ? "skipped " : "", file->path, fault);
        else if (!grant(registry, file))
            return;
    }
}

static void keep_node(void *key)
{
    (void)key;
}

static void make_credentials(const struct keyring *keyring, struct key_load *load,
                             struct claim *claims, struct nh_identity *identities)
{
    size_t claim_count = 0, identity_count = 0;

    for (size_t i = 0; i < keyring->source_count; i++) {
        const struct key_source *source = &keyring->sources[i];

        for (size_t j = 0; j < source->file_count; j++)
            if (source->setting->kind == KEY_IDENTITY)
                nh_identity_from_secret(&identities[identity_count++], source->files[j].key);
            else
                claims[claim_count++] = (struct claim){&source->files[j], source->setting->kind};
    }
    qsort(claims, claim_count, sizeof *claims, compare_claims);

    const size_t most = 1 + claim_count * (identity_count > 0 ? identity_count : 1);
    struct registry registry = {.load = load, .origins = calloc(most, sizeof(struct key_file *))};

    load->keys = calloc(most, sizeof *load->keys);
    load->failed |= !load->keys || !registry.origins;
    for (size_t i = 0; i < claim_count && !load->failed; i++)
        grant_claim(&registry, &claims[i], identities, identity_count, keyring->is_client);
    if (load->keys)
        sodium_memzero(&load->keys[load->key_count], sizeof *load->keys);
    sodium_memzero(identities, identity_count * sizeof *identities);
    tdestroy(registry.by_id, keep_node);
    tdestroy(registry.by_name, keep_node);
    free(registry.origins);
}

/* Sorts pointers, since qsort may leave copies of what it moves in freed memory. */
static int compare_key_pointers(const void *a, const void *b)
{
    return compare_peer_keys(*(const void *const *)a, *(const void *const *)b);
}

static void sort_keys(struct key_load *load)
{
    struct peer_key *sorted = calloc(load->key_count + 1, sizeof *sorted);
    const void **order = calloc(load->key_count + 1, sizeof *order);

    load->failed |= !sorted || !order;
    if (sorted && order) {
        for (size_t i = 0; i < load->key_count; i++)
            order[i] = &load->keys[i];
        qsort(order, load->key_count, sizeof *order, compare_key_pointers);
        for (size_t i = 0; i < load->key_count; i++)
            memcpy(&sorted[i], order[i], sizeof *sorted);
    }
    sodium_memzero(load->keys, load->key_count * sizeof *load->keys);
    free(load->keys);
    free(order);
    load->keys = sorted;
}

void keyring_read(struct keyring *keyring, struct key_load *load)
{
    size_t files = 1;

    *load = (struct key_load){0};
    for (size_t i = 0; i < keyring->source_count; i++) {
        load->failed |= !key_source_read(&keyring->sources[i], &load->notes);
        files += keyring->sources[i].file_count;
    }

    struct claim *claims = calloc(files, sizeof *claims);
    struct nh_identity *identities = calloc(files, sizeof *identities);

    load->failed |= !claims || !identities;
    if (!load->failed)
        make_credentials(keyring, load, claims, identities);
    if (!load->failed)
        sort_keys(load);
    free(claims);
    free(identities);
}

void key_load_free(struct key_load *load)
{
    notes_free(&load->notes);
    if (load->keys)
        sodium_memzero(load->keys, load->key_count * sizeof *load->keys);
    free(load->keys);
    *load = (struct key_load){0};
}

void keyring_wipe(struct keyring *keyring)
{
    for (size_t i = 0; i < keyring->source_count; i++)
        key_source_wipe(&keyring->sources[i]);
}
