#include "os/keyfile.h"

#include <sodium.h>

bool keyfile_parse(uint8_t key[KEY_BYTES], const struct input *input, struct error *error)
{
    const char *problem = key_parse(key, input->data, input->len);

    return !problem || error_set(error, "%s: %s", input->name, problem);
}

bool keyfile_is_private(const struct input *input, struct error *error)
{
    mode_t mode = input->stat.st_mode;

    if (!S_ISREG(mode) || !(mode & (S_IROTH | S_IWOTH)))
        return true;
    return error_set(error,
                     "%s: the key is world-%s (mode %04o); run: chmod 600 %s (or 640, if a service "
                     "reads it through its group)",
                     input->name, mode & S_IROTH ? "readable" : "writable", (unsigned)mode & 07777,
                     input->name);
}

bool keyfile_load(uint8_t key[KEY_BYTES], const char *path, struct error *error)
{
    struct input input;

    if (!input_read(&input, path, error))
        return false;
    bool loaded = keyfile_parse(key, &input, error) && keyfile_is_private(&input, error);
    input_free(&input);
    if (!loaded)
        sodium_memzero(key, KEY_BYTES);
    return loaded;
}
