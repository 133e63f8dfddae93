/* check_decode.c: what rec_decode() promises its caller about budgets, sinks and options. */
#include "lib/record_decode.h"

#include "tests/support/expect.h"

#include <stdlib.h>
#include <string.h>

#define STEP (64 << 10)
#define VALUES 20000
#define PART_SIZE 11

/* Counts calls, and refuses from number `allowed` on. */
struct meter {
    size_t allowed;
    size_t calls;
    size_t held;
    size_t peak;
};

static rec_status count_call(struct meter *meter, size_t size, rec_error *err)
{
    if (meter->calls++ >= meter->allowed)
        return rec_fail(err, REC_NO_SPACE, REC_NO_OFFSET, "The meter refuses");
    meter->held += size;
    meter->peak = meter->held > meter->peak ? meter->held : meter->peak;
    return REC_OK;
}

static rec_status take(void *context, size_t size, rec_error *err)
{
    ck_assert_uint_ge(size, STEP);
    return count_call(context, size, err);
}

static void give(void *context, size_t size)
{
    ((struct meter *)context)->held -= size;
}

static rec_status count_bytes(void *context, const void *bytes, size_t size, rec_error *err)
{
    (void)bytes;
    return count_call(context, size, err);
}

/* Many Events in a row, which merge into one. By field number, they are out of order. */
static rec_status decode_parts(rec_decode_options options, struct meter *memory,
                               struct meter *output, rec_error *err)
{
    static const uint8_t part[PART_SIZE] = {0x2a, 7, 0x0a, 5, 0x0a, 3, 't', 'a', 'g', 0x10, 1};
    static uint8_t payload[VALUES * PART_SIZE];
    for (size_t i = 0; i < VALUES; i++)
        memcpy(payload + i * PART_SIZE, part, PART_SIZE);
    rec_budget budget = {take, give, memory};
    options.budget = &budget;
    rec_sink sink = {count_bytes, output};
    rec_status status = rec_decode(payload, sizeof payload, 77, &options, sink, err);
    ck_assert_uint_eq(memory->held, 0);
    return status;
}

static const rec_decode_options choices[] = {
    {.format = REC_FORMAT_JSON, .type = REC_TYPE_EVENT},
    {.format = REC_FORMAT_TEXT, .type = REC_TYPE_EVENT},
    {.format = REC_FORMAT_JSON, .type = REC_TYPE_GUESS},
    {.format = REC_FORMAT_TEXT, .type = REC_TYPE_GUESS},
};

static void expect_refusal(rec_status status, const rec_error *err)
{
    expect_status(status, REC_NO_SPACE);
    expect_detail(err, "The meter refuses");
    ck_assert_uint_eq(err->offset, 77);
}

START_TEST(each_refusal_of_memory_fails_the_call_and_all_is_given_back)
{
    struct meter whole = {.allowed = SIZE_MAX};
    struct meter output = {.allowed = SIZE_MAX};
    expect_ok(decode_parts(choices[_i], &whole, &output, NULL));
    ck_assert_uint_gt(whole.calls, 0);
    ck_assert_uint_lt(whole.peak, 16 * VALUES * PART_SIZE);
    for (size_t allowed = 0; allowed < whole.calls; allowed++) {
        struct meter memory = {.allowed = allowed};
        rec_error err;
        expect_refusal(decode_parts(choices[_i], &memory, &output, &err), &err);
    }
}
END_TEST

START_TEST(sink_that_fails_is_not_called_again)
{
    struct meter memory = {.allowed = SIZE_MAX};
    struct meter output = {.allowed = 0};
    rec_error err;
    expect_refusal(decode_parts(choices[_i], &memory, &output, &err), &err);
    ck_assert_uint_eq(output.calls, 1);
}
END_TEST

START_TEST(bytes_are_not_copied)
{
    /* An Event whose graph_def is 2^21 zeros. */
    static const uint8_t head[] = {0x22, 0x80, 0x80, 0x80, 0x01};
    static uint8_t payload[sizeof head + (1 << 21)];
    memcpy(payload, head, sizeof head);
    struct meter memory = {.allowed = 1};
    struct meter output = {.allowed = SIZE_MAX};
    rec_budget budget = {take, give, &memory};
    rec_decode_options options = {.type = REC_TYPE_EVENT, .budget = &budget};
    rec_sink sink = {count_bytes, &output};
    expect_ok(rec_decode(payload, sizeof payload, 0, &options, sink, NULL));
    ck_assert_uint_lt(memory.peak, 2 * STEP);
    ck_assert_uint_gt(output.held, sizeof payload / 3 * 4);
}
END_TEST

START_TEST(options_are_optional_and_checked)
{
    struct meter output = {.allowed = SIZE_MAX};
    rec_sink sink = {count_bytes, &output};
    expect_ok(rec_decode(NULL, 0, 0, NULL, sink, NULL));
    ck_assert_uint_eq(output.held, strlen("{\"offset\":0,\"type\":\"bytes\",\"value\":\"\"}\n"));
    rec_decode_options options = {.type = REC_TYPE_BYTES + 1};
    expect_status(rec_decode(NULL, 0, 0, &options, sink, NULL), REC_BAD_REQUEST);
    options = (rec_decode_options){.format = REC_FORMAT_TEXT + 1};
    expect_status(rec_decode(NULL, 0, 0, &options, sink, NULL), REC_BAD_REQUEST);
}
END_TEST

START_TEST(type_names_go_both_ways)
{
    rec_type parsed;
    for (rec_type type = REC_TYPE_EXAMPLE; type <= REC_TYPE_BYTES; type++)
        ck_assert(rec_type_parse(rec_type_name(type), &parsed) && parsed == type);
    ck_assert(!rec_type_parse(rec_type_name(REC_TYPE_GUESS), &parsed));
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("decode");
    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, each_refusal_of_memory_fails_the_call_and_all_is_given_back, 0,
                        COUNT_OF(choices));
    tcase_add_loop_test(tests, sink_that_fails_is_not_called_again, 0, COUNT_OF(choices));
    tcase_add_test(tests, bytes_are_not_copied);
    tcase_add_test(tests, options_are_optional_and_checked);
    tcase_add_test(tests, type_names_go_both_ways);
    Suite *suite = suite_create("decode");
    suite_add_tcase(suite, tests);
    return suite;
}
