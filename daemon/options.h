/* options.h: the daemon's settings, from the command line. */
#ifndef DAEMON_OPTIONS_H
#define DAEMON_OPTIONS_H

#include "record.h"

/* The values of a flag that may be repeated. `items` ends in NULL. */
struct texts {
    char **items;
    size_t count;
};

struct options {
    char *path;
    struct texts http;
    struct texts binary;
    struct texts append_to;
    struct texts allow_host;
    char *cache_dir;
    char *state_dir;
    char *token_file;
    uint64_t threads;
    uint64_t cache_size;
    uint64_t memory;
    uint64_t max_record;
    bool writable;
    bool allow_anonymous;
    bool follow_symlinks;
    bool help;
    bool version;
};

/* Fills in the defaults too. Call options_fini() whatever the result. */
rec_status options_parse(struct options *options, int argc, char **argv, rec_error *err);
void options_fini(struct options *options);
void options_print_help(void);

#endif
