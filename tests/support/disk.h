/* disk.h: a file in memory that a test can change, watch and break. */
#ifndef TESTS_DISK_H
#define TESTS_DISK_H

#include "tests/support/blob.h"

struct disk {
    rec_file *file;
    struct blob bytes;
    size_t synced_size; /* the size at the last successful sync */

    size_t max_transfer;   /* the most that one read or write moves; 0 for no limit */
    size_t quota;          /* writes beyond this size fail with ENOSPC; 0 for no limit */
    unsigned fail_call;    /* the call, counted from 1, that fails; 0 for none */
    bool keep_failing;     /* all later calls fail too */
    int fail_errno;        /* EIO at first */
    unsigned intrude_call; /* just before this call, someone else appends DISK_INTRUSION */

    unsigned calls;
    unsigned failures;
    unsigned failed_syncs;
    unsigned syncs;
    uint64_t bytes_read;
    size_t largest_read; /* as asked for */
};

#define DISK_INTRUSION "written by another program"

/* `content`, which may be NULL, is stored in `codec`. */
struct disk *disk_new(const struct blob *content, rec_codec codec);
void disk_free(struct disk *disk);

/* A path for a file that does not exist yet, in a folder of its own. */
char *scratch_path_new(void);
/* Removes the file, if any, and the folder. */
void scratch_path_free(char *path);

#endif
