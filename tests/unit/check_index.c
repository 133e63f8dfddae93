/* check_index.c: indexes, against plain arrays of offsets. */
#include "tests/support/expect.h"

#include <pthread.h>

#define MOST_RECORDS 3000

struct model {
    rec_index *index;
    size_t count;
    uint64_t offsets[MOST_RECORDS + 1];
};

static void model_init(struct model *model)
{
    *model = (struct model){0};
    expect_ok(rec_index_new(&model->index, NULL));
}

static void model_share(const struct model *model, struct model *copy)
{
    *copy = *model;
    expect_ok(rec_index_share(model->index, &copy->index, NULL));
}

static void model_add(struct model *model, uint64_t size)
{
    expect_ok(rec_index_add(model->index, size, 0, NULL));
    model->offsets[model->count + 1] = model->offsets[model->count] + size + REC_FRAME_OVERHEAD;
    model->count++;
}

static void model_check(const struct model *model)
{
    const rec_index *index = model->index;
    uint64_t end = model->offsets[model->count];
    expect_equal(rec_index_count(index), model->count);
    expect_equal(rec_index_end(index), end);
    for (size_t number = 0; number <= model->count; number++) {
        uint64_t offset = model->offsets[number];
        expect_equal(rec_index_offset(index, number), offset);
        expect_equal(rec_index_find(index, offset), number);
        expect_equal(rec_index_find(index, offset + 1), number);
        if (number > 0)
            expect_equal(rec_index_find(index, offset - 1), number - 1);
    }
    expect_equal(rec_index_find(index, UINT64_MAX), model->count);
}

static uint64_t skewed_size(unsigned bits, uint64_t *seed)
{
    uint64_t limit = (uint64_t)1 << test_random(seed) % (bits + 1);
    return test_random(seed) % limit;
}

START_TEST(numbers_and_offsets_map_both_ways_at_any_scale)
{
    static struct model model;
    uint64_t seed = 18;
    for (unsigned bits = 0; bits <= 50; bits += 2) {
        model_init(&model);
        while (model.count < MOST_RECORDS) {
            if (model.count < 40)
                model_check(&model);
            model_add(&model, skewed_size(bits, &seed));
        }
        model_check(&model);
        rec_index_free(model.index);
    }
}
END_TEST

START_TEST(boundaries_may_fall_on_multiples_of_four_gibibytes)
{
    static struct model model;
    model_init(&model);
    for (uint64_t multiple = 1; multiple < 6; multiple++)
        model_add(&model, (multiple << 32) - REC_FRAME_OVERHEAD);
    model_add(&model, 0);
    model_check(&model);
    rec_index_free(model.index);
}
END_TEST

START_TEST(a_record_past_the_largest_offset_is_refused)
{
    static struct model model;
    model_init(&model);
    model_add(&model, INT64_MAX - 100);
    expect_status(rec_index_add(model.index, 100, 0, NULL), REC_TOO_LARGE);
    expect_status(rec_index_add(model.index, UINT64_MAX, 0, NULL), REC_TOO_LARGE);
    model_add(&model, 1);
    model_check(&model);
    rec_index_free(model.index);
}
END_TEST

/* One huge record makes every guess wrong: a linear search would run into the time limit. */
START_TEST(finding_stays_fast_when_sizes_mislead)
{
    const uint64_t count = 1 << 20;
    rec_index *index = NULL;
    expect_ok(rec_index_new(&index, NULL));
    for (uint64_t number = 0; number < count; number++)
        expect_ok(rec_index_add(index, number == count / 2 ? 1ULL << 50 : 0, 0, NULL));
    for (uint64_t number = 0; number < count; number++)
        expect_equal(rec_index_find(index, rec_index_offset(index, number)), number);
    rec_index_free(index);
}
END_TEST

START_TEST(shared_indexes_behave_as_separate_ones)
{
    static struct model models[5];
    uint64_t seed = 19;
    for (unsigned bits = 8; bits <= 40; bits += 8) {
        for (int i = 0; i < COUNT_OF(models); i++)
            model_init(&models[i]);
        for (int round = 0; round < MOST_RECORDS / 4; round++) {
            struct model *model = &models[test_random(&seed) % COUNT_OF(models)];
            struct model *other = &models[test_random(&seed) % COUNT_OF(models)];
            if (round % 3 == 0 && other != model) {
                model_check(other);
                rec_index_free(other->index);
                model_share(model, other);
            }
            for (uint64_t adds = test_random(&seed) % 5; adds > 0; adds--)
                model_add(model, skewed_size(bits, &seed));
        }
        for (int i = 0; i < COUNT_OF(models); i++) {
            model_check(&models[i]);
            rec_index_free(models[i].index);
        }
    }
}
END_TEST

struct racer {
    pthread_t thread;
    pthread_barrier_t *start;
    const struct model *base;
    uint64_t seed;
    struct model own;
};

static void *race(void *argument)
{
    struct racer *racer = argument;
    model_share(racer->base, &racer->own);
    pthread_barrier_wait(racer->start);
    for (int i = 0; i < 50; i++)
        model_add(&racer->own, skewed_size(34, &racer->seed));
    model_check(racer->base);
    return NULL;
}

START_TEST(threads_may_add_to_shares_of_one_index)
{
    static struct model base;
    static struct racer racers[3];
    uint64_t seed = 20;
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, COUNT_OF(racers));
    model_init(&base);
    for (int round = 0; round < 200; round++) {
        model_add(&base, skewed_size(34, &seed));
        for (int i = 0; i < COUNT_OF(racers); i++) {
            racers[i] = (struct racer){.start = &start, .base = &base, .seed = test_random(&seed)};
            expect_equal(pthread_create(&racers[i].thread, NULL, race, &racers[i]), 0);
        }
        for (int i = 0; i < COUNT_OF(racers); i++) {
            pthread_join(racers[i].thread, NULL);
            model_check(&racers[i].own);
            rec_index_free(racers[i].own.index);
        }
    }
    rec_index_free(base.index);
    pthread_barrier_destroy(&start);
}
END_TEST

static uint64_t digest_of(const uint32_t sizes_and_checksums[4])
{
    rec_index *index = NULL;
    expect_ok(rec_index_new(&index, NULL));
    for (int i = 0; i < 4; i += 2)
        expect_ok(rec_index_add(index, sizes_and_checksums[i], sizes_and_checksums[i + 1], NULL));
    uint64_t digest = rec_index_digest(index);
    rec_index_free(index);
    return digest;
}

START_TEST(the_digest_depends_on_every_size_and_checksum_and_their_order)
{
    static uint64_t digests[256];
    for (uint32_t i = 0; i < COUNT_OF(digests); i++) {
        digests[i] = digest_of((uint32_t[]){i & 3, i >> 2 & 3, i >> 4 & 3, i >> 6});
        for (uint32_t earlier = 0; earlier < i; earlier++)
            expect_equal(digests[earlier] == digests[i], false);
    }
}
END_TEST

/* Clients keep digests and show them to other daemons, so the function must never change. */
START_TEST(the_digest_is_the_same_everywhere)
{
    ck_assert_uint_eq(digest_of((uint32_t[]){3, 0xfebe8a61, 0, 0xa282ead8}), 0xe1c5e9e6cd2560a8);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("index");
    tcase_add_test(tests, numbers_and_offsets_map_both_ways_at_any_scale);
    tcase_add_test(tests, boundaries_may_fall_on_multiples_of_four_gibibytes);
    tcase_add_test(tests, a_record_past_the_largest_offset_is_refused);
    tcase_add_test(tests, finding_stays_fast_when_sizes_mislead);
    tcase_add_test(tests, shared_indexes_behave_as_separate_ones);
    tcase_add_test(tests, threads_may_add_to_shares_of_one_index);
    tcase_add_test(tests, the_digest_depends_on_every_size_and_checksum_and_their_order);
    tcase_add_test(tests, the_digest_is_the_same_everywhere);

    Suite *suite = suite_create("index");
    suite_add_tcase(suite, tests);
    return suite;
}
