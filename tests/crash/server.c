/* server.c: drives the journal as recordd does, and hands every reply to the oracle. */
#include "tests/crash/world.h"

#include <stdlib.h>

/* One append of a group. */
struct sending {
    size_t number;
    enum fate before;
    rec_append append;
};

/* `failures` is the count from before the call that gave `status`. */
static bool has_succeeded(const struct world *world, unsigned failures, rec_status status,
                          const rec_error *err)
{
    if (status == REC_OK)
        return true;
    require(world, world->sim.failures > failures, "failed on a sound disk: %s", err->detail);
    require(world, world->sim.fault != FILL_UP || status == REC_NO_SPACE, "a full disk gave %s: %s",
            rec_status_name(status), err->detail);
    return false;
}

bool server_recover(struct world *world)
{
    struct sim *sim = &world->sim;
    unsigned failures = sim->failures;
    rec_error err;
    rec_status status = REC_OK;
    if (!world->file)
        world->file = sim_open_records(sim);
    if (!world->journal) {
        rec_journal_options options = {.name = JOURNAL_NAME, .boot_id = sim->boot_id};
        status = rec_journal_open(sim_folder(sim), &options, &world->journal, &err);
    }
    if (status == REC_OK && rec_journal_needs_recovery(world->journal)) {
        size_t size = sim->records.file.cache.bytes.size;
        rec_recovery recovery = {.booted_at = sim->booted_at,
                                 .file_changed_at = sim->records.file.cache.changed_at};
        world->knows_end = false;
        status = rec_journal_recover(world->journal, world->file, &recovery, &err);
        size_t left = sim->records.file.cache.bytes.size;
        require(world, recovery.cut_size == size - left, "a cut's size is misreported");
        require(world, left == size || recovery.cut_at == left, "a cut's place is misreported");
        if (left < size && world->is_after_crash)
            require(world, recovery.saved_as[0] && sim_find(sim, recovery.saved_as),
                    "a cut's copy is misreported");
    }
    oracle_check_copies(world);
    world->is_after_crash &= status != REC_OK;
    return has_succeeded(world, failures, status, &err);
}

bool server_prepare(struct world *world)
{
    if (!server_recover(world))
        return false;
    if (!world->knows_end)
        oracle_check_file(world);
    world->knows_end = true;
    return true;
}

/* Returns how many there are. */
static size_t choose(struct world *world, const struct step *step, struct sending *sendings)
{
    const struct workload *workload = world->workload;
    size_t latest[WORKLOAD_PRODUCERS] = {0};
    size_t count = 0;
    for (size_t i = 0; i < workload->request_count; i++) {
        struct outcome *outcome = &world->outcomes[i];
        int producer = workload->requests[i].producer;
        bool is_due = outcome->awaits_retry || (i >= step->first && i < step->first + step->count);
        if (is_due)
            sendings[count++].number = i;
        if (producer != NO_PRODUCER && (is_due || outcome->fate == STORED))
            latest[producer] = i;
        outcome->awaits_retry = is_due && producer != NO_PRODUCER;
    }
    for (size_t i = 0; step->repeats && i < WORKLOAD_PRODUCERS; i++)
        if (latest[i])
            sendings[count++].number = latest[i];
    return count;
}

static rec_append append_of(const struct world *world, const struct request *request)
{
    return (rec_append){
        .frames = request->frames.data,
        .size = request->frames.size,
        .count = request->count,
        .expect_offset = request->expects_end ? world->end.end_offset : REC_NO_OFFSET,
        .producer =
            request->producer == NO_PRODUCER ? NULL : world->workload->names[request->producer],
        .sequence = request->sequence};
}

static void submit(struct world *world, struct sending *sendings, rec_append **appends,
                   size_t count)
{
    for (size_t i = 0; i < count; i++) {
        sendings[i].before = world->outcomes[sendings[i].number].fate;
        sendings[i].append = append_of(world, &world->workload->requests[sendings[i].number]);
        appends[i] = &sendings[i].append;
    }
    for (size_t i = 0; i < count; i++)
        if (sendings[i].before == ABSENT)
            world->outcomes[sendings[i].number].fate = DOUBTFUL;

    rec_group group = world->end;
    group.appends = appends;
    group.count = count;
    group.now = world->sim.now;
    unsigned failures = world->sim.failures;
    rec_error err;
    rec_status status = rec_journal_append(world->journal, world->file, &group, &err);
    bool is_written = has_succeeded(world, failures, status, &err);

    uint64_t end_offset = world->end.end_offset;
    bool has_synced_note = group.codec == REC_CODEC_GZIP;
    for (size_t i = 0; i < count; i++) {
        const rec_append *append = appends[i];
        bool has_lost =
            append->expect_offset != REC_NO_OFFSET && append->expect_offset != end_offset;
        require(world, !is_written || append->error.status == (has_lost ? REC_CONFLICT : REC_OK),
                "request %zu got %s", sendings[i].number, rec_status_name(append->error.status));
        oracle_note_reply(world, sendings[i].number, sendings[i].before, append);
        if (append->error.status == REC_OK && !append->is_duplicate) {
            end_offset += append->size;
            has_synced_note |= append->producer || append->count > 1;
        }
    }
    require(world, group.end_offset == end_offset, "the group's end is misreported");
    if (has_synced_note)
        world->settled_size = world->end.file_size;
    world->end = group;
    oracle_check_device(world);
    if (!rec_journal_needs_recovery(world->journal))
        require(world, group.file_size == world->sim.records.file.cache.bytes.size,
                "the file has bytes that nobody was told of");
}

void server_send(struct world *world, const struct step *step)
{
    size_t most = world->workload->request_count + WORKLOAD_PRODUCERS;
    struct sending *sendings = malloc(most * sizeof *sendings);
    rec_append **appends = malloc(most * sizeof(rec_append *));
    if (!sendings || !appends)
        abort();
    size_t count = choose(world, step, sendings);
    if (server_prepare(world))
        submit(world, sendings, appends, count);
    free(appends);
    free(sendings);
}

void server_release(struct world *world)
{
    if (!server_prepare(world))
        return;
    unsigned failures = world->sim.failures;
    rec_error err;
    world->is_releasing = true;
    rec_status status = rec_journal_release(world->journal, world->sim.now, &err);
    world->is_releasing = false;
    if (has_succeeded(world, failures, status, &err))
        world->settled_size = world->end.file_size;
}

void server_stop(struct world *world)
{
    rec_journal_free(world->journal);
    rec_file_close(world->file, NULL);
    world->journal = NULL;
    world->file = NULL;
    world->knows_end = false;
    world->is_after_crash = true;
}

void server_take_step(struct world *world, const struct step *step)
{
    world->sim.now += 1 + step->seconds;
    if (step->action == SEND)
        server_send(world, step);
    else if (step->action != STEP_CLOCK)
        server_release(world);
    if (step->action == REOPEN)
        server_stop(world);
}
