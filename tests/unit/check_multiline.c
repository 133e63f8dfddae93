/* check_multiline.c: the finder of multi-line statements. */
#include "lib/graph/multiline.h"
#include "tests/support/expect.h"

#include <stdio.h>
#include <string.h>

/* Source, and "end:start " for each statement. */
static const char *const cases[][2] = {
    {"\na = f(\n    1, 2\n)\n\nb = g(3)\n\nc = h([4, (5)],\n    {6: 7},\n    8)\n", "3:1 9:7 "},
    {"", ""},
    {"f(\n)", "1:0 "},
    {"f(\n  [\n  ],\n)\n", "2:1 3:0 "},
    {"f(\n).g(\n)\n", "2:0 "},
    /* The balance passes over 0, and the call above has nothing to do with line 3. */
    {"e(\n  1)\nf(g(\n  1),\n  2)\n", "1:0 4:2 "},
    {"a = 1 + \\\n    2\nb = '''\n'''\n", ""},
    {"f(')', \"(\", # )'\n  '\\')', r'\\\\', b'(')\n", "1:0 "},
    {"f('''it's )\n\"\"\" '' ''', \"\"\n)\n", "2:0 "},
    {"f('a\\\r\n)',\r\n)\r\n", "2:0 "},
    {"f( # a\r)\r", "1:0 "},
    {"\xef\xbb\xbf"
     "f'{a[')']}' + g(\n)",
     "1:0 "},
    {"f(f'{{(', Rf\"\\{x[\")\"]:'>{w}}\",\n)\n", "1:0 "},
    {"f(f'{g(\n1)  # }'\n}',\n)\n", "3:0 "},
    {"f(x if'{'else y,\n)\n", "1:0 "},
    {"caf\xe9(\n)\n", "1:0 "},
    /* Not Python. */
    {"f(\n)\n(", ""},
    {"f(\n)\n)", ""},
    {"f(\n]\n", ""},
    {"f(\n)\nit's\n'", ""},
    {"f(\n)\n'''", ""},
    {"f(\n)\n'\\", ""},
    {"f(\n)\nf'{", ""},
};

START_TEST(only_brackets_of_code_count)
{
    struct multiline found[4];
    size_t count = multiline_find(cases[_i][0], strlen(cases[_i][0]), found, COUNT_OF(found));
    ck_assert_uint_le(count, COUNT_OF(found));
    char text[100] = "";
    for (size_t i = 0; i < count; i++)
        sprintf(text + strlen(text), "%u:%u ", found[i].end, found[i].start);
    ck_assert_str_eq(text, cases[_i][1]);
}
END_TEST

static size_t count_in_nest(const char *opening, const char *closing, size_t depth)
{
    struct blob source = {0};
    for (size_t i = 0; i < 2 * depth; i++)
        blob_add(&source, i < depth ? opening : closing, strlen(i < depth ? opening : closing));
    blob_add(&source, "(\n)", 3);
    size_t count = multiline_find((const char *)source.data, source.size, NULL, 0);
    blob_free(&source);
    return count;
}

START_TEST(nesting_ends_where_it_does_for_python)
{
    ck_assert_uint_eq(count_in_nest("(\n", ")\n", 200), 201);
    ck_assert_uint_eq(count_in_nest("(\n", ")\n", 201), 0);
    ck_assert_uint_eq(count_in_nest("f'{", "}'", 100), 1);
    ck_assert_uint_eq(count_in_nest("f'{", "}'", 300000), 0);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("multiline");
    tcase_add_loop_test(tests, only_brackets_of_code_count, 0, COUNT_OF(cases));
    tcase_add_test(tests, nesting_ends_where_it_does_for_python);
    Suite *suite = suite_create("multiline");
    suite_add_tcase(suite, tests);
    return suite;
}
