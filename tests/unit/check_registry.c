/* check_registry.c: the op registry, and the text format that it takes. */
#include "record_graph.h"
#include "tests/support/expect.h"
#include "tests/support/metered.h"

#include <stdlib.h>
#include <string.h>

#define ADD "op { graph_op_name: 'Add'\n"
#define DEFAULT(value) ADD "attr { name: 'T' default_value { " value " } } }"

static const char op_list[] =
    "op { name: 'Sub' summary: 'replaced' }\n"
    "op { name: 'Add' input_arg { name: 'x' type_attr: 'T' } input_arg { name: 'y' }\n"
    "     output_arg { name: 'z' description: '`x`+`y`, not x' } attr { name: 'T' type: 'type' }\n"
    "     summary: '`Add` adds' description: 'Base' }\n"
    "op { name: 'Sub' is_stateful: true }\n";

static rec_ops *ops;
static struct blob json;

static void setup(void)
{
    expect_ok(rec_ops_from_text(op_list, strlen(op_list), &ops, NULL));
}

static void teardown(void)
{
    rec_ops_free(ops);
    blob_free(&json);
}

/* With apostrophes for its quotes. */
static const char *get(rec_status (*getter)(const rec_ops *, const char *, rec_sink, rec_error *),
                       const char *name)
{
    json.size = 0;
    expect_ok(getter(ops, name, (rec_sink){gather, &json}, NULL));
    blob_add(&json, "", 1);
    for (char *quote = (char *)json.data; (quote = strchr(quote, '"'));)
        *quote = '\'';
    return (const char *)json.data;
}

static void put(const char *text)
{
    rec_error err;
    ck_assert_msg(rec_ops_put(ops, text, strlen(text), &err) == REC_OK, "%s", err.detail);
}

static void expect_in_add(const char *part)
{
    const char *whole = get(rec_ops_api_def, "Add");
    ck_assert_msg(strstr(whole, part), "%s lacks %s", whole, part);
}

START_TEST(ops_are_listed_once_in_order_and_start_visible)
{
    ck_assert_uint_eq(rec_ops_count(ops), 2);
    ck_assert_str_eq(rec_ops_name(ops, 0), "Add");
    ck_assert_str_eq(rec_ops_name(ops, 1), "Sub");
    ck_assert_ptr_null(rec_ops_name(ops, 2));
    ck_assert_str_eq(get(rec_ops_op_def, "Sub"), "{'name':'Sub','isStateful':true}");
    ck_assert_str_eq(get(rec_ops_api_def, "Sub"),
                     "{'graphOpName':'Sub','visibility':'VISIBLE','endpoint':[{'name':'Sub'}]}");
    expect_status(rec_ops_op_def(ops, "add", (rec_sink){0}, NULL), REC_NOT_FOUND);
    expect_status(rec_ops_api_def(ops, "", (rec_sink){0}, NULL), REC_NOT_FOUND);
    expect_status(rec_ops_from_text("op {}", 5, &(rec_ops *){0}, NULL), REC_BAD_REQUEST);
}
END_TEST

/* A put, and a part of the ApiDef that follows. */
static const char *const good[][2] = {
    {"", "'argOrder':['x','y']"},
    {"op { graph_op_name: 'Absent' attr { name: 'no' } }", "'summary':'`Add` adds'"},
    {ADD "summary: '' visibility: DEFAULT_VISIBILITY }", "'VISIBLE'"},
    {ADD "endpoint { name: 'plus' } }", "'summary':'`plus` adds'"},
    {ADD "in_arg: [{name: 'x' rename_to: 'y'}, <name: 'y'; rename_to: 'x'>] }", "`y`+`x`, not x"},
    {ADD "arg_order: 'y', arg_order: ['x'] arg_order: [] }", "'argOrder':['y','x']"},
    {"\xef\xbb\xbf# a: <<END\r\nop: <\r\n\tgraph_op_name: \"Add\" # b\r\n\tvisibility: 3\r\n>;",
     "'HIDDEN'"},
    {ADD "summary: 'a#' # b\n \"\\x41\\101\\t\\u00e9\\ud83d\\ude00\\0: <<z\" }",
     "'a#AA\\t\xc3\xa9\xf0\x9f\x98\x80\\u0000: <<z'"},
    {ADD "summary: <<END\n\n a\\n # b\n END\n\nEND }", "'summary':'\\n a\\\\n # b\\n END\\n'"},
    {ADD "summary:<< E1 \r\na\r\nEND\r\nE1\r\n}", "'summary':'a\\nEND'"},
    {ADD "summary: <<END\nEND\n}", "'summary':'`Add` adds'"},
    {DEFAULT("list { i: [-0x10, 017, -9223372036854775808] }"),
     "['-16','15','-9223372036854775808']"},
    {DEFAULT("list { f: [1, -.5e+1f, -inf, NaN, 1e99] }"),
     "[1.0,-5.0,'-Infinity','NaN','Infinity']"},
    {DEFAULT("list { b: [t, False, 1] type: [DT_BOOL, 3] }"),
     "[true,false,true],'type':['DT_BOOL','DT_INT32']"},
    {DEFAULT("s: '\\377'"), "{'s':'/w=='}"},
    {DEFAULT("b: false"), "{'b':false}"},
    {DEFAULT("tensor { uint64_val: 18446744073709551615 }"), "['18446744073709551615']"},
    {DEFAULT("func { attr { key: 'k' value { i: 0 } } }"), "{'attr':{'k':{'i':'0'}}}"},
};

START_TEST(put_takes_text_as_people_write_it)
{
    put(good[_i][0]);
    expect_in_add(good[_i][1]);
    ck_assert_uint_eq(rec_ops_count(ops), 2);
}
END_TEST

/* What follows a line that is sound, and the start of the detail. */
static const char *const bad[][2] = {
    {ADD "in_arg {\n name: 'w' } }", "line 4: Add has no in_arg named \"w\""},
    {ADD "out_arg { name: 'x' } }", "line 3: Add has no out_arg named \"x\""},
    {ADD "summary: <<END\r\n\r\nEND\r\nattr {} }", "line 6: Add has no attr named \"\""},
    {ADD "arg_order: ['x', 'x'] }", "line 3: arg_order must name each input of Add once"},
    {ADD "arg_order: ['x', 'y', 'z'] }", "line 3: arg_order must"},
    {"op { summary: 'a' }", "line 2: this op has no graph_op_name"},
    {ADD "Summary: 'a' }", "line 3: ApiDef has no field \"Summary\"; it has graph_op_name, "},
    {ADD "summary: 'a'\nsummary: '' }", "line 4: summary was given already, on line 3"},
    {ADD "summary 'a' }", "line 3: summary needs a colon here, not a string"},
    {ADD "summary: a }", "line 3: summary takes a string in quotes"},
    {ADD "summary: ['a'] }", "line 3: summary takes a string"},
    {ADD "summary: 'a\n' }", "line 3: a string has no closing quote"},
    {ADD "summary: 'C:\\dir' }", "line 3: a string has a bad escape"},
    {ADD "summary: '\\ud83d' }", "line 3: a string has a bad escape"},
    {ADD "summary: '\\400' }", "line 3: a string has a bad escape"},
    {ADD "summary: 'caf\xe9' }", "line 3: summary is not UTF-8"},
    {ADD "summary: \xe2\x80\x9c"
         "a }",
     "line 3: byte 0xe2 has no meaning"},
    {ADD "summary: <<END\na\n  END\n}", "line 3: the block has no end"},
    {ADD "summary: <<END\nENDING\nEND\n}", "line 4: this line starts with the word that ends"},
    {ADD "summary: <<\na\n}", "line 3: << needs a word"},
    {ADD "visibility: hidden }", "line 3: visibility takes a name such as VISIBLE or SKIP or "
                                 "HIDDEN, not \"hidden\""},
    {ADD "deprecation_version: 2147483648 }", "line 3: deprecation_version takes a whole number"},
    {ADD "endpoint: 'a' }", "line 3: endpoint needs { here"},
    {ADD "arg_order: ['x' }", "line 3: arg_order needs , or ] here"},
    {ADD "// a\n}", "line 3: / has no meaning here; a comment starts with #"},
    {ADD "\n", "line 2: this ApiDef has no closing }"},
    {ADD ">", "line 3: ApiDef needs the name of a field here, not \">\""},
    {"}", "line 2: ApiDefs needs the name of a field"},
    {DEFAULT("i: 1 b: true"), "line 3: b and i exclude each other"},
    {DEFAULT("i: 1.5"), "line 3: i takes a whole number"},
    {DEFAULT("i: 9223372036854775808"), "line 3: i takes a whole number"},
    {DEFAULT("f: 0x1p3"), "line 3: f takes a number"},
    {DEFAULT("b: 2"), "line 3: b takes true or false"},
    {DEFAULT("tensor { uint32_val: -1 }"), "line 3: uint32_val takes a whole number"},
    {DEFAULT("func { attr { key: 'k' } attr { key: 'k' } }"), "line 3: this key was given already"},
};

static void expect_refusal(struct blob *text, rec_status status, const char *detail)
{
    char *before = strdup(get(rec_ops_api_def, "Add"));
    rec_error err;
    expect_status(rec_ops_put(ops, (const char *)text->data, text->size, &err), status);
    expect_detail(&err, detail);
    ck_assert_str_eq(get(rec_ops_api_def, "Add"), before);
    free(before);
    blob_free(text);
}

static void add_text(struct blob *blob, const char *text, size_t times)
{
    while (times-- > 0)
        blob_add(blob, text, strlen(text));
}

START_TEST(bad_put_names_its_line_and_changes_nothing)
{
    struct blob text = {0};
    add_text(&text, "op { graph_op_name: 'Add' summary: 'new' in_arg { name: 'x' } }\n", 1);
    add_text(&text, bad[_i][0], 1);
    expect_refusal(&text, REC_BAD_REQUEST, bad[_i][1]);
}
END_TEST

START_TEST(limits_are_named)
{
    struct blob texts[3] = {0};
    add_text(&texts[0], ADD "attr { default_value {", 1);
    add_text(&texts[0], "list { func { attr { value {", 10000);
    expect_refusal(&texts[0], REC_BAD_REQUEST, "line 2: messages nest more than 100 deep");
    add_text(&texts[1], ADD "in_arg { name: 'x' rename_to: ", 1);
    add_text(&texts[1], "'a'", 257);
    add_text(&texts[1], "} }", 1);
    expect_refusal(&texts[1], REC_BAD_REQUEST, "line 2: rename_to has over 256 bytes");
    add_text(&texts[2], "# Sixteen bytes\n", (1 << 20) + 1);
    expect_refusal(&texts[2], REC_TOO_LARGE, "16 MiB");
}
END_TEST

START_TEST(puts_add_up_with_gets_between_them)
{
    put(ADD "description_prefix: 'p1' description_suffix: 's1' in_arg {name:'x' rename_to:'a'} }");
    expect_in_add("'description':'p1\\nBase\\ns1'");
    expect_in_add("`a`+`y`");
    put(ADD "description_prefix: 'p2' in_arg {name:'x' rename_to:'b'} }" ADD
            "description_suffix: 's2' }");
    expect_in_add("'description':'p2\\np1\\nBase\\ns1\\ns2'");
    expect_in_add("`b`+`y`");
    put(ADD "description: 'New' description_suffix: 's3' }");
    expect_in_add("'description':'New\\ns3'");
    ck_assert_ptr_nonnull(strstr(get(rec_ops_op_def, "Add"), "'description':'Base'"));
}
END_TEST

START_TEST(put_without_memory_changes_nothing)
{
    static const char serialized[] = "\x0a\x05\x0a\x03"
                                     "Add";
    struct meter meter = {0};
    rec_budget budget = {meter_take, meter_give, &meter};
    rec_ops_free(ops);
    expect_ok(rec_ops_new(serialized, strlen(serialized), &budget, &ops, NULL));
    struct blob text = {0};
    add_text(&text, ADD "summary: 'new' }", 1);
    add_text(&text, "op { graph_op_name: 'Absent' }", 2000);
    add_text(&text, ADD "}", 1);

    size_t held = meter.taken;
    size_t refusals = 0;
    for (;; refusals++) {
        meter.refused_request = meter.requests + refusals + 1;
        rec_status status = rec_ops_put(ops, (const char *)text.data, text.size, NULL);
        meter.refused_request = 0;
        if (status == REC_OK)
            break;
        expect_status(status, REC_BUSY);
        expect_equal(meter.taken, held);
        ck_assert_ptr_null(strstr(get(rec_ops_api_def, "Add"), "new"));
    }
    ck_assert_uint_gt(refusals, 5);
    expect_in_add("'summary':'new'");
    rec_ops_free(ops);
    ops = NULL;
    expect_equal(meter.taken, 0);
    blob_free(&text);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("registry");
    tcase_add_checked_fixture(tests, setup, teardown);
    tcase_add_test(tests, ops_are_listed_once_in_order_and_start_visible);
    tcase_add_loop_test(tests, put_takes_text_as_people_write_it, 0, COUNT_OF(good));
    tcase_add_loop_test(tests, bad_put_names_its_line_and_changes_nothing, 0, COUNT_OF(bad));
    tcase_add_test(tests, limits_are_named);
    tcase_add_test(tests, puts_add_up_with_gets_between_them);
    tcase_add_test(tests, put_without_memory_changes_nothing);
    Suite *suite = suite_create("registry");
    suite_add_tcase(suite, tests);
    return suite;
}
