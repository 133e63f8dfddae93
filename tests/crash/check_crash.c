/* check_crash.c: the promises hold whichever I/O call is the last, and whichever fails. */
#include "tests/crash/strangers.h"
#include "tests/crash/world.h"
#include "tests/support/expect.h"

#include <malloc.h>
#include <stdio.h>

static const struct {
    enum workload_kind kind;
    rec_codec codec;
    uint64_t seed;    /* odd: the file has content at first; with bit 1: transfers may be short */
    unsigned crashes; /* in a row; or after a failure, one fewer */
} plans[] = {
    {NO_PRODUCERS, REC_CODEC_NONE, 2, 2},   {MIXED, REC_CODEC_NONE, 3, 2},
    {MIXED, REC_CODEC_GZIP, 4, 2},          {NO_PRODUCERS, REC_CODEC_NONE, 5, 2},
    {MIXED, REC_CODEC_NONE, 8, 2},          {NO_PRODUCERS, REC_CODEC_GZIP, 7, 2},
    {LARGE_RECORDS, REC_CODEC_NONE, 12, 1}, {MANY_PRODUCERS, REC_CODEC_NONE, 13, 1},
};

static unsigned long crash_cases;

static void crash_both_ways(struct sim *sim);

/* Retries all that is unanswered, repeats each producer's latest, and sends a new record. */
static void catch_up(struct world *world)
{
    size_t spare = world->workload->request_count - 1;
    server_send(world, &(struct step){.first = spare,
                                      .count = world->outcomes[spare].fate == ABSENT,
                                      .repeats = true});
}

/* What the clients know by now must outlast a power loss. */
static void finish(struct world *world)
{
    server_stop(world);
    sim_lose_power(&world->sim);
    world_tell(world, "; last power loss");
    server_prepare(world);
}

/* The next append and the release each save what recovery found, so either may come first. */
static void restart(struct world *world)
{
    world->sim.on_call = world->crashes_left ? crash_both_ways : NULL;
    server_prepare(world);
    bool appends_first = pick(&world->sim.seed, 3) == 0;
    if (appends_first)
        catch_up(world);
    server_release(world);
    if (world->sim.on_call)
        world->sim.on_call(&world->sim);
    world->sim.on_call = NULL;
    if (!appends_first)
        catch_up(world);
    finish(world);
}

static void crash_both_ways(struct sim *sim)
{
    for (enum crash crash = PROCESS_DEATH; crash <= POWER_LOSS; crash++) {
        struct world *after = world_after((struct world *)sim, crash);
        after->crashes_left--;
        restart(after);
        world_free(after);
        crash_cases++;
    }
}

START_TEST(a_crash_at_any_call_breaks_no_promise)
{
    struct workload *workload = workload_new(plans[_i].kind, plans[_i].codec, plans[_i].seed);
    struct world *world = world_new(workload);
    world->crashes_left = plans[_i].crashes;
    world->sim.on_call = crash_both_ways;
    for (size_t i = 0; i < workload->step_count; i++)
        server_take_step(world, &workload->steps[i]);
    crash_both_ways(&world->sim);
    printf("# %s: %u calls, %lu crashes\n", world->story, world->sim.calls, crash_cases);
    world_free(world);
    workload_free(workload);
}
END_TEST

static void crash_after_fault(struct sim *sim)
{
    if (sim->failures > 0)
        crash_both_ways(sim);
}

/*
 * The fault lasts to the end of the step after the one that it hits; then the disk heals and the
 * workload goes on. Returns whether there was such a call.
 */
static bool run_with_fault(struct world *world, enum fault fault, unsigned call)
{
    const struct workload *workload = world->workload;
    struct sim *sim = &world->sim;
    uint64_t seed = call;
    sim->fault = fault;
    sim->fault_call = call;
    sim->room = pick(&seed, 2) ? pick(&seed, 200) : pick(&seed, 3000);
    world_tell(world, "; fault %d at call %u", fault, call);
    /* While every call fails, nothing changes: one crash at the end stands for all. */
    sim->on_call = world->crashes_left && fault != FAIL_FOR_GOOD ? crash_after_fault : NULL;

    bool is_reached = false;
    for (size_t i = 0, troubled = 0; i < workload->step_count; i++) {
        server_take_step(world, &workload->steps[i]);
        is_reached = sim->calls >= call;
        if (sim->failures == 0 || ++troubled > 2)
            continue;
        if (world->crashes_left)
            crash_both_ways(sim);
        if (troubled == 2)
            sim->fault = NO_FAULT;
        if (sim->on_call)
            server_prepare(world);
        sim->on_call = NULL;
    }
    sim->fault = NO_FAULT;
    sim->on_call = NULL;
    catch_up(world);
    finish(world);
    return is_reached;
}

START_TEST(a_failure_of_any_call_breaks_no_promise)
{
    struct workload *workload = workload_new(plans[_i].kind, plans[_i].codec, plans[_i].seed);
    unsigned long cases = 0;
    bool is_reached = true;
    for (unsigned call = 1; is_reached; call++) {
        for (enum fault fault = FAIL_ONCE; is_reached && fault <= FILL_UP; fault++) {
            struct world *world = world_new(workload);
            world->crashes_left = plans[_i].crashes - 1;
            is_reached = run_with_fault(world, fault, call);
            cases += is_reached;
            world_free(world);
        }
    }
    ck_assert_uint_gt(cases, workload->step_count);
    printf("# plan %d: %lu failures, %lu crashes after them\n", _i, cases, crash_cases);
    workload_free(workload);
}
END_TEST

static unsigned long recovery_cases;

static void fail_each_call_of_recovery(struct sim *sim)
{
    enum crash crash = pick(&sim->seed, 2) ? PROCESS_DEATH : POWER_LOSS;
    bool is_reached = true;
    for (unsigned call = 1; is_reached; call++) {
        for (enum fault fault = FAIL_ONCE; fault <= FILL_UP; fault++) {
            struct world *after = world_after((struct world *)sim, crash);
            after->sim.fault = fault;
            after->sim.fault_call = call;
            after->sim.room = 30;
            world_tell(after, "; fault %d at call %u", fault, call);
            server_release(after);
            is_reached = after->sim.calls >= call;
            recovery_cases += is_reached;
            after->sim.fault = NO_FAULT;
            if (pick(&after->sim.seed, 2))
                server_stop(after);
            restart(after);
            world_free(after);
        }
    }
}

START_TEST(a_failure_in_recovery_breaks_no_promise)
{
    struct workload *workload = workload_new(plans[_i].kind, plans[_i].codec, plans[_i].seed);
    struct world *world = world_new(workload);
    world->sim.on_call = fail_each_call_of_recovery;
    for (size_t i = 0; i < workload->step_count; i++)
        server_take_step(world, &workload->steps[i]);
    ck_assert_uint_gt(recovery_cases, world->sim.calls);
    printf("# %s: %lu failures in recovery\n", world->story, recovery_cases);
    world_free(world);
    workload_free(workload);
}
END_TEST

/* A rewrite shows as another inode, and a sync as a dirty range that starts elsewhere. */
START_TEST(the_long_workloads_reach_their_limits)
{
    struct workload *workload = workload_new(_i, REC_CODEC_NONE, 12);
    struct world *world = world_new(workload);
    unsigned rewrites = 0;
    unsigned synced_notes = 0;
    const struct inode *journal = NULL;
    for (size_t i = 0; i < workload->step_count; i++) {
        const struct inode *before = journal;
        size_t dirty_start = journal ? journal->file.cache.dirty_start : 0;
        server_take_step(world, &workload->steps[i]);
        journal = sim_find(&world->sim, JOURNAL_NAME REC_JOURNAL_SUFFIX);
        ck_assert_ptr_nonnull(journal);
        rewrites += before && journal != before;
        synced_notes += journal == before && journal->file.cache.dirty_start != dirty_start;
    }
    ck_assert_uint_eq(_i == LARGE_RECORDS ? synced_notes : rewrites, 1);
    world_free(world);
    workload_free(workload);
}
END_TEST

Suite *test_suite(void)
{
    /* Else half of the time goes on handing memory to the kernel and faulting it in again. */
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
    mallopt(M_MMAP_THRESHOLD, 32 << 20);

    TCase *crashes = tcase_create("crashes");
    tcase_add_loop_test(crashes, a_crash_at_any_call_breaks_no_promise, 0, COUNT_OF(plans));
    tcase_add_loop_test(crashes, the_long_workloads_reach_their_limits, LARGE_RECORDS,
                        MANY_PRODUCERS + 1);
    TCase *failures = tcase_create("failures");
    tcase_add_loop_test(failures, a_failure_of_any_call_breaks_no_promise, 0, COUNT_OF(plans));
    tcase_add_loop_test(failures, a_failure_in_recovery_breaks_no_promise, 0, 3);

    Suite *suite = suite_create("crash");
    suite_add_tcase(suite, strangers_tests());
    suite_add_tcase(suite, crashes);
    suite_add_tcase(suite, failures);
    return suite;
}
