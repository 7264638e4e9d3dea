/* What the daemon needs of files: replacement from many threads, and why a key did not load. */
#include "channel/libgcrypt.h"
#include "os/keyfile.h"
#include "os/replace.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { THREADS = 4, ROUNDS = 25 };

static char folder[] = "/tmp/nhkex-test-XXXXXX";

static mode_t mode_of(const char *path)
{
    struct stat file;

    assert_false(stat(path, &file));
    return file.st_mode & 07777;
}

/* Returns NULL unless a write failed, or a read found no whole key. */
static void *replace_and_load(void *key)
{
    char line[KEY_TEXT_BYTES];
    const size_t len = key_format(line, key, KEY_BASE64);
    uint8_t loaded[KEY_BYTES];
    struct error error;

    for (int round = 0; round < ROUNDS; round++) {
        if (!replace_file("file", line, len, SECRET_MODE, &error) ||
            !keyfile_load(loaded, KEY_SHARED, "file", &error))
            return key;
        remove_leftovers("file");
    }
    return NULL;
}

static void racing_writers_all_succeed(void **unused)
{
    uint8_t keys[THREADS][KEY_BYTES] = {{1}, {2}, {3}, {4}};
    pthread_t threads[THREADS];
    int failures = 0;

    (void)unused;
    for (int i = 0; i < THREADS; i++)
        assert_false(pthread_create(&threads[i], NULL, replace_and_load, keys[i]));
    for (int i = 0; i < THREADS; i++) {
        void *failed;

        pthread_join(threads[i], &failed);
        failures += failed != NULL;
    }
    assert_int_equal(failures, 0);
    assert_int_equal(mode_of("file"), SECRET_MODE);
}

static void a_public_file_gets_its_mode_whatever_the_umask(void **unused)
{
    struct error error;

    (void)unused;
    umask(077);
    assert_true(replace_file("file", "1\n", 2, 0644, &error));
    assert_int_equal(mode_of("file"), 0644);
}

static void a_folder_is_not_replaced(void **unused)
{
    struct error error;

    (void)unused;
    assert_false(mkdir("inner", 0700));
    assert_false(replace_file("inner", "1\n", 2, 0644, &error));
    assert_int_equal(error.number, EISDIR);
    assert_false(rmdir("inner"));
}

static void an_error_tells_the_system_from_the_contents(void **unused)
{
    uint8_t key[KEY_BYTES] = {1};
    char line[KEY_TEXT_BYTES];
    struct error error;

    (void)unused;
    assert_true(replace_file("file", line, key_format(line, key, KEY_BASE64), 0644, &error));
    assert_false(keyfile_load(key, KEY_SHARED, "absent", &error));
    assert_int_equal(error.number, ENOENT);
    assert_false(keyfile_load(key, KEY_SHARED, "file", &error));
    assert_int_equal(error.number, 0);
    assert_non_null(strstr(error.text, "world-readable"));
    assert_false(keyfile_load_fd(key, KEY_SHARED, -1, "file", &error));
    assert_int_equal(error.number, EBADF);
    assert_false(keyfile_load(key, KEY_IDENTITY, "file", &error));
    assert_int_equal(error.number, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(racing_writers_all_succeed),
        cmocka_unit_test(a_public_file_gets_its_mode_whatever_the_umask),
        cmocka_unit_test(a_folder_is_not_replaced),
        cmocka_unit_test(an_error_tells_the_system_from_the_contents),
    };

    if (!nh_crypto_init() || !mkdtemp(folder) || chdir(folder) != 0)
        return 1;

    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    /* The folder cannot be removed if any other name is left in it. */
    return unlink("file") != 0 || rmdir(folder) != 0 || failures;
}
