/* sim.h: a simulated machine with one record file and a folder, behind librecord's I/O tables. */
#ifndef TESTS_SIM_H
#define TESTS_SIM_H

#include "tests/crash/sim_file.h"

#define SIM_FILES 16
#define SIM_RENAMINGS 32
#define SIM_NAME_SIZE 48

struct inode {
    struct sim_file file;
    struct sim *sim;
    unsigned handles;
    char name[SIM_NAME_SIZE];        /* empty if it has none */
    char stored_name[SIM_NAME_SIZE]; /* the same on the device */
};

/* An unsynced create, rename or, with an empty name, remove. */
struct renaming {
    size_t inode;
    char name[SIM_NAME_SIZE];
};

enum fault {
    NO_FAULT,
    FAIL_ONCE,
    FAIL_FOR_GOOD,
    FILL_UP /* from that call on, files can grow by only `room` bytes in all */
};

enum crash {
    PROCESS_DEATH,
    POWER_LOSS
};

struct sim {
    struct inode records; /* its name is durable, and in another folder */
    struct inode inodes[SIM_FILES];
    struct renaming renamings[SIM_RENAMINGS];
    size_t renaming_count;

    uint64_t seed;
    uint64_t boot_id;
    int64_t booted_at;
    int64_t now;
    bool has_short_transfers;

    unsigned calls;
    enum fault fault;
    unsigned fault_call; /* counted from 1 */
    size_t room;
    unsigned failures;

    /* Called before every I/O call, and in the middle of every write. */
    void (*on_call)(struct sim *sim);
    /* Called before the record file is cut, and before that call's on_call. */
    void (*on_cut)(struct sim *sim, size_t size);
};

void sim_fini(struct sim *sim);
/* Makes `copy` what `sim` would be after a crash now. It has no handles, faults or on_call. */
void sim_crash(struct sim *copy, const struct sim *sim, enum crash crash, uint64_t seed);
/* All handles must be closed. */
void sim_lose_power(struct sim *sim);

/* The folder's names, without any faults. */
struct inode *sim_find(struct sim *sim, const char *name);
struct inode *sim_create(struct sim *sim, const char *name);
void sim_rename(struct sim *sim, struct inode *inode, const char *name);
void sim_sync_names(struct sim *sim);

/* In sim_io.c. */
rec_file *sim_open_records(struct sim *sim);
rec_folder sim_folder(struct sim *sim);

#endif
