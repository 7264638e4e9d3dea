#include "os/json.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

static void strings_stay_strings(void **unused)
{
    static const char *const cases[][2] = {
        {NULL, "null"},
        {"a\"b\\c", "\"a\\\"b\\\\c\""},
        {"\n\x1b\x7f", "\"\\u000a\\u001b\\u007f\""},
        {"\xc2\x9b\xe2\x80\xa8", "\"\\u009b\\u2028\""},
        {"\xc3\xa9\xf0\x9f\x94\x91", "\"\xc3\xa9\xf0\x9f\x94\x91\""},
        {"\xc0\xa2", "\"\\ufffd\\ufffd\""},                       /* an overlong quote */
        {"\xed\xa0\x80", "\"\\ufffd\\ufffd\\ufffd\""},            /* a surrogate */
        {"\xf4\x90\x80\x80", "\"\\ufffd\\ufffd\\ufffd\\ufffd\""}, /* past U+10FFFF */
        {"\xe2\x82", "\"\\ufffd\\ufffd\""},                       /* cut short */
    };
    char text[64];

    (void)unused;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        FILE *out = fmemopen(text, sizeof text, "w");

        assert_non_null(out);
        json_string(out, cases[i][0]);
        fclose(out);
        assert_string_equal(text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(strings_stay_strings)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
