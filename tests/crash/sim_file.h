/* sim_file.h: one file of the simulated disk, as a cache in front of a device. */
#ifndef TESTS_SIM_FILE_H
#define TESTS_SIM_FILE_H

#include "tests/support/blob.h"

#define SECTOR ((size_t)512)
#define PAGE ((size_t)4096)

struct cache {
    struct blob bytes;
    size_t dirty_start; /* the bytes that the next sync will store */
    size_t dirty_end;
    int64_t changed_at;
};

/* A zeroed one is empty. */
struct sim_file {
    struct cache cache;
    struct blob device; /* may be longer than `synced_size` after a failed sync */
    size_t synced_size;

    bool has_unsynced_cut;
    size_t cut_to;
    struct cache before_cut;
};

/* A number below `limit`. */
size_t pick(uint64_t *seed, size_t limit);

void sim_file_fini(struct sim_file *file);
struct sim_file sim_file_copy(const struct sim_file *file);

void sim_file_write(struct sim_file *file, size_t at, const void *from, size_t size, int64_t now);
void sim_file_cut(struct sim_file *file, size_t size, int64_t now);
void sim_file_sync(struct sim_file *file);
/* Stores some dirty pages, and marks all of them clean. */
void sim_file_fail_sync(struct sim_file *file, uint64_t *seed);
/* Drops the cache if it is clean, which uncovers what a failed sync has lost. */
void sim_file_evict(struct sim_file *file);
void sim_file_lose_power(struct sim_file *file, uint64_t *seed);
/* Flips a bit in the cache and on the device, and leaves the time of change alone. */
void sim_file_damage(struct sim_file *file, size_t at);

#endif
