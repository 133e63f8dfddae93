/* sim.c: the simulated folder's names, and crashes of the whole machine. */
#include "tests/crash/sim.h"

#include "tests/support/runner.h"

#include <stdio.h>
#include <string.h>

void sim_fini(struct sim *sim)
{
    sim_file_fini(&sim->records.file);
    for (size_t i = 0; i < SIM_FILES; i++)
        sim_file_fini(&sim->inodes[i].file);
}

struct inode *sim_find(struct sim *sim, const char *name)
{
    for (size_t i = 0; i < SIM_FILES; i++)
        if (!strcmp(sim->inodes[i].name, name))
            return &sim->inodes[i];
    return NULL;
}

static bool is_in_use(const struct sim *sim, size_t number)
{
    const struct inode *inode = &sim->inodes[number];
    bool is_used = inode->handles || inode->name[0] || inode->stored_name[0];
    for (size_t i = 0; i < sim->renaming_count; i++)
        is_used |= sim->renamings[i].inode == number && sim->renamings[i].name[0];
    return is_used;
}

struct inode *sim_create(struct sim *sim, const char *name)
{
    size_t number = 0;
    while (is_in_use(sim, number))
        if (++number == SIM_FILES)
            ck_abort_msg("The folder has more than %d files", SIM_FILES);
    struct inode *inode = &sim->inodes[number];
    sim_file_fini(&inode->file);
    sim_rename(sim, inode, name);
    return inode;
}

void sim_rename(struct sim *sim, struct inode *inode, const char *name)
{
    if (sim->renaming_count == SIM_RENAMINGS || strlen(name) >= SIM_NAME_SIZE)
        ck_abort_msg("The simulated folder has no room for the name %s", name);
    struct inode *replaced = name[0] ? sim_find(sim, name) : NULL;
    if (replaced)
        replaced->name[0] = '\0';
    struct renaming *renaming = &sim->renamings[sim->renaming_count++];
    renaming->inode = (size_t)(inode - sim->inodes);
    snprintf(renaming->name, SIM_NAME_SIZE, "%s", name);
    snprintf(inode->name, SIM_NAME_SIZE, "%s", name);
}

static void store_renaming(struct sim *sim, const struct renaming *renaming)
{
    for (size_t i = 0; i < SIM_FILES; i++)
        if (!strcmp(sim->inodes[i].stored_name, renaming->name))
            sim->inodes[i].stored_name[0] = '\0';
    memcpy(sim->inodes[renaming->inode].stored_name, renaming->name, SIM_NAME_SIZE);
}

void sim_sync_names(struct sim *sim)
{
    for (size_t i = 0; i < sim->renaming_count; i++)
        store_renaming(sim, &sim->renamings[i]);
    sim->renaming_count = 0;
}

/* A restart takes seconds or an hour, and the clock is then ahead of the file's last change. */
static void pass_time(struct sim *sim)
{
    if (sim->now < sim->records.file.cache.changed_at)
        sim->now = sim->records.file.cache.changed_at;
    sim->now += pick(&sim->seed, 2) ? 2 : 3600;
}

void sim_lose_power(struct sim *sim)
{
    for (size_t i = 0; i < sim->renaming_count; i++)
        if (pick(&sim->seed, 2))
            store_renaming(sim, &sim->renamings[i]);
    sim->renaming_count = 0;
    sim_file_lose_power(&sim->records.file, &sim->seed);
    for (struct inode *inode = sim->inodes; inode < sim->inodes + SIM_FILES; inode++) {
        memcpy(inode->name, inode->stored_name, SIM_NAME_SIZE);
        if (inode->name[0])
            sim_file_lose_power(&inode->file, &sim->seed);
    }
    pass_time(sim);
    sim->boot_id++;
    sim->booted_at = sim->now++;
}

static void carry_over(struct inode *inode, bool evicts)
{
    inode->handles = 0;
    inode->file = sim_file_copy(&inode->file);
    if (evicts)
        sim_file_evict(&inode->file);
}

void sim_crash(struct sim *copy, const struct sim *sim, enum crash crash, uint64_t seed)
{
    *copy = *sim;
    copy->seed = seed;
    copy->calls = 0;
    copy->fault = NO_FAULT;
    copy->on_call = NULL;
    bool evicts = sim->failures > 0 && pick(&copy->seed, 4) == 0;
    carry_over(&copy->records, evicts);
    for (size_t i = 0; i < SIM_FILES; i++) {
        if (is_in_use(sim, i))
            carry_over(&copy->inodes[i], evicts);
        else
            copy->inodes[i].file = (struct sim_file){0};
    }
    if (crash == POWER_LOSS)
        sim_lose_power(copy);
    else
        pass_time(copy);
}
