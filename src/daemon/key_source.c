#include "daemon/key_source.h"

#include "daemon/net/loop.h"
#include "os/keyfile.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool has_key_suffix(const char *name, enum key_kind kind)
{
    const char *dot = strrchr(name, '.');

    return dot && strcmp(dot, kind == KEY_PUBLIC ? ".pub" : ".key") == 0;
}

static void free_file(struct key_file *file)
{
    free(file->path);
    free(file->peer);
    sodium_memzero(file, sizeof *file);
}

void key_source_wipe(struct key_source *source)
{
    while (source->file_count > 0)
        free_file(&source->files[--source->file_count]);
    free(source->files);
    source->files = NULL;
}

/* The file's name, less its suffix and less anything from a '+' on. */
static char *name_peer(const struct key_source *source, const char *path)
{
    const char *slash = strrchr(path, '/'), *leaf = slash ? slash + 1 : path;
    const size_t stem =
        strlen(leaf) - (has_key_suffix(leaf, source->setting->kind) ? strlen(".key") : 0);
    const size_t len = earlier(stem, strcspn(leaf, "+"));

    if (source->is_client)
        return strdup(SERVER_NAME);
    return source->setting->is_pipe ? strdup("client") : strndup(leaf, len > 0 ? len : stem);
}

/* Opening a FIFO could wait for ever, and hold up a revocation. */
static bool read_regular(struct key_file *file, enum key_kind kind, struct error *error)
{
    const int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    bool loaded;

    if (fd < 0)
        return error_set_errno(error, "%s", file->path);
    if (fstat(fd, &file->status) != 0)
        loaded = error_set_errno(error, "%s", file->path);
    else if (!S_ISREG(file->status.st_mode))
        loaded = error_set(error, "%s: not a regular file", file->path);
    else
        loaded = keyfile_load_fd(file->key, kind, fd, file->path, error);
    close(fd);
    return loaded;
}

static bool is_gone(int error)
{
    return error == ENOENT || error == ENOTDIR;
}

/* An inode's number alone proves nothing, since a new file often gets that of a deleted one. */
static bool may_be_unchanged(const struct key_file *old)
{
    struct stat now;

    if (stat(old->path, &now) != 0)
        return !is_gone(errno);
    return same_file(&now, &old->status) && now.st_size == old->status.st_size &&
           now.st_mtim.tv_sec == old->status.st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == old->status.st_mtim.tv_nsec;
}

static int compare_paths(const void *path, const void *file)
{
    return strcmp(path, ((const struct key_file *)file)->path);
}

/* The last reading of a file that has failed with that errno, if its key stays in force. A client
 * keeps its key even if the file is damaged, since it may be out of everyone's reach without it. */
static const struct key_file *key_that_stays(const struct key_source *source, const char *path,
                                             int error)
{
    const struct key_file *old =
        source->file_count == 0
            ? NULL
            : bsearch(path, source->files, source->file_count, sizeof *old, compare_paths);

    if (!old || is_gone(error))
        return NULL;
    if (source->is_client)
        return old;
    return error && (source->setting->kind == KEY_IDENTITY || may_be_unchanged(old)) ? old : NULL;
}

/* Fills in the key, and returns whether there is one. */
static bool read_file(const struct key_source *source, struct key_file *file, struct notes *notes)
{
    struct error error;
    struct stat entry;

    if (source->setting->is_pipe
            ? keyfile_load(file->key, source->setting->kind, file->path, &error)
            : read_regular(file, source->setting->kind, &error))
        return true;

    const struct key_file *old = key_that_stays(source, file->path, error.number);

    if (old) {
        memcpy(file->key, old->key, KEY_BYTES);
        file->status = old->status;
        notes_add(notes, NOTE_MINOR_FAULT, "the old key stays: %s", error.text);
    } else if (!source->setting->is_directory) {
        notes_add(notes, NOTE_FAULT, "%s%s", source->was_read ? "no key is left of " : "",
                  error.text);
    } else if (lstat(file->path, &entry) == 0 || errno != ENOENT) { /* it may have just gone */
        notes_add(notes, NOTE_MINOR_FAULT, "skipped %s", error.text);
    }
    return old != NULL;
}

/* Reads that entry of the directory, or with NULL the source's own file, into `next`. False if
 * memory is short. */
static bool add_file(const struct key_source *source, struct key_source *next, const char *entry,
                     struct notes *notes)
{
    struct key_file *file = &next->files[next->file_count];
    const char *slash =
        entry && source->setting->path[strlen(source->setting->path) - 1] != '/' ? "/" : "";
    char *path;

    if (asprintf(&path, "%s%s%s", source->setting->path, slash, entry ? entry : "") < 0)
        return false;
    *file = (struct key_file){
        .setting = source->setting, .path = path, .peer = name_peer(source, path)};

    const bool is_named = file->peer != NULL;

    if (is_named && read_file(source, file, notes))
        next->file_count++;
    else
        free_file(file);
    return is_named;
}

static void note_unlisted(struct key_source *source, int error, struct notes *notes)
{
    const char *result = is_gone(error) ? "no key is left of " : "the old keys stay: ";

    notes_add(notes, NOTE_FAULT, "%s%s: %s", source->was_read ? result : "", source->setting->path,
              strerror(error));
    if (is_gone(error))
        key_source_wipe(source);
}

bool key_source_read(struct key_source *source, struct notes *notes)
{
    if (source->setting->is_pipe && source->was_read) {
        notes_add(notes, NOTE_INFO, "%s cannot be read again, so its key stays",
                  source->setting->path);
        return true;
    }

    struct dirent **entries = NULL;
    const int count = source->setting->is_directory
                          ? scandir(source->setting->path, &entries, NULL, alphasort)
                          : 0;

    if (count < 0) {
        note_unlisted(source, errno, notes);
        source->was_read = true;
        return true;
    }

    struct key_source next = *source;

    next.files = calloc((size_t)count + 1, sizeof *next.files);
    next.file_count = 0;
    next.was_read = true;

    bool fits =
        next.files && (source->setting->is_directory || add_file(source, &next, NULL, notes));

    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;

        if (fits && name[0] != '.' && has_key_suffix(name, source->setting->kind))
            fits = add_file(source, &next, name, notes);
        free(entries[i]);
    }
    free(entries);
    key_source_wipe(fits ? source : &next);
    if (fits)
        *source = next;
    return fits;
}
