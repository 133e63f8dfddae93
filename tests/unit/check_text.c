/* check_text.c: numbers, terminal escapes and addresses. */
#include "proto/address.h"
#include "proto/text.h"
#include "tests/support/runner.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/un.h>

#define ASSERT_PARSES(parse, text, expected)                                                       \
    do {                                                                                           \
        uint64_t value;                                                                            \
        ck_assert(parse(text, &value));                                                            \
        ck_assert_uint_eq(value, expected);                                                        \
    } while (0)

START_TEST(numbers_are_plain_decimal_and_below_2_to_the_63)
{
    ASSERT_PARSES(text_to_u64, "010", 10);
    ASSERT_PARSES(text_to_u64, "9223372036854775807", INT64_MAX);
    int64_t index;
    ck_assert(text_to_i64("-9223372036854775807", &index) && index == -INT64_MAX);
    ck_assert(text_to_i64("7", &index) && index == 7);

    static const char *const wrong[] = {
        "",
        "-",
        "+1",
        " 1",
        "1 ",
        "0x1",
        "1e3",
        "--1",
        "1.",
        ".",
        "1KB",
        "K",
        "9223372036854775808",
        "-9223372036854775808",
        "18446744073709551617",
    };
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        uint64_t value = 5;
        ck_assert_msg(!text_to_u64(wrong[i], &value) && !text_to_size(wrong[i], &value) &&
                          !text_to_ms(wrong[i], &value) && !text_to_i64(wrong[i], &index),
                      "accepted \"%s\"", wrong[i]);
        ck_assert(value == 5 && index == 7);
    }
}
END_TEST

START_TEST(sizes_and_seconds_scale_without_overflow)
{
    ASSERT_PARSES(text_to_size, "12", 12);
    ASSERT_PARSES(text_to_size, "3k", 3072);
    ASSERT_PARSES(text_to_size, "256M", 256 << 20);
    ASSERT_PARSES(text_to_size, "1g", 1 << 30);
    ASSERT_PARSES(text_to_size, "8388607T", 8388607ULL << 40);
    ASSERT_PARSES(text_to_ms, "30", 30000);
    ASSERT_PARSES(text_to_ms, "1.25", 1250);
    ASSERT_PARSES(text_to_ms, ".5", 500);
    ASSERT_PARSES(text_to_ms, "0.0000", 0);
    ASSERT_PARSES(text_to_ms, "0.0001", 1);
    uint64_t number;
    ck_assert(!text_to_size("8388608T", &number) && !text_to_ms("9223372036854776", &number));
    ck_assert(!text_to_u64("-1", &number) && !text_to_ms("-1", &number));
}
END_TEST

START_TEST(terminals_get_no_controls_and_no_broken_characters)
{
    static const char *const cases[][2] = {
        {"caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x98\x80", "caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x98\x80"},
        {"\x1b[2J\n\x7f", "\\x1b[2J\\x0a\\x7f"},
        {"\xc2\x9b\xc2\xa0", "\\xc2\\x9b\xc2\xa0"},
        {"\xc0\xaf\xe0\x80\xaf", "\\xc0\\xaf\\xe0\\x80\\xaf"},
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},
        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"},
        {"\xff\xe2\x82", "\\xff\\xe2\\x82"},
    };
    char out[64];
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        text_for_terminal(out, sizeof out, cases[i][0]);
        ck_assert_str_eq(out, cases[i][1]);
    }
    text_for_terminal(out, 5, "a\n");
    ck_assert_str_eq(out, "a");
    text_for_terminal(out, 4, "a\xe2\x82\xac");
    ck_assert_str_eq(out, "a");
    ck_assert_uint_eq(text_utf8_length(""), 0);
}
END_TEST

static struct sockaddr_storage resolve(const char *text, int family)
{
    struct address addresses[4];
    size_t count;
    ck_assert_int_eq(address_resolve(text, 7381, addresses, 4, &count, NULL), REC_OK);
    ck_assert_uint_eq(count, 1);
    ck_assert_int_eq(addresses[0].storage.ss_family, family);
    return addresses[0].storage;
}

START_TEST(addresses_take_every_form)
{
    struct sockaddr_storage got = resolve("127.0.0.1", AF_INET);
    ck_assert_uint_eq(ntohs(((struct sockaddr_in *)&got)->sin_port), 7381);
    got = resolve("127.0.0.1:0", AF_INET);
    ck_assert_uint_eq(ntohs(((struct sockaddr_in *)&got)->sin_port), 0);
    got = resolve("[::1]:65535", AF_INET6);
    ck_assert_uint_eq(ntohs(((struct sockaddr_in6 *)&got)->sin6_port), 65535);
    got = resolve("unix:/a/b:c", AF_UNIX);
    ck_assert_str_eq(((struct sockaddr_un *)&got)->sun_path, "/a/b:c");
}
END_TEST

START_TEST(a_bad_address_names_its_cause)
{
    char long_path[200] = "unix:";
    memset(long_path + strlen(long_path), 'x', 108);
    const char *const cases[][2] = {
        {"", "host is missing"},  {":80", "host is missing"},   {"7381", "not a host"},
        {"127.0.0.1:", "port"},   {"127.0.0.1:65536", "port"},  {"::1", "brackets"},
        {"[::1", "closing"},      {"[::1]80", "only :PORT"},    {"[1.2.3.4]:1", "not an IPv6"},
        {"/run/a", "unix:/path"}, {"unix:", "path is missing"}, {long_path, "too long"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct address address;
        size_t count;
        rec_error err;
        ck_assert_int_eq(address_resolve(cases[i][0], 1, &address, 1, &count, &err),
                         REC_BAD_REQUEST);
        ck_assert_msg(strstr(err.detail, cases[i][1]) != NULL, "got: %s", err.detail);
    }
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("text");
    tcase_add_test(tests, numbers_are_plain_decimal_and_below_2_to_the_63);
    tcase_add_test(tests, sizes_and_seconds_scale_without_overflow);
    tcase_add_test(tests, terminals_get_no_controls_and_no_broken_characters);
    tcase_add_test(tests, addresses_take_every_form);
    tcase_add_test(tests, a_bad_address_names_its_cause);
    Suite *suite = suite_create("text");
    suite_add_tcase(suite, tests);
    return suite;
}
