/* options.h: the daemon's settings, from the command line. */
#ifndef DAEMON_OPTIONS_H
#define DAEMON_OPTIONS_H

#include "daemon/base/log.h"
#include "record.h"

/* The values of a flag that may be repeated. `items` ends in NULL. */
struct texts {
    char **items;
    size_t count;
};

struct range {
    uint64_t start, end;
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
    char *profile_out;
    char *api_def;
    struct range profile_range;
    enum log_level log_level;
    uint64_t threads;
    uint64_t max_connections; /* 0: as many as the descriptors allow */
    uint64_t client_timeout_ms;
    uint64_t cache_size;
    uint64_t memory;
    uint64_t max_record;
    bool writable;
    bool allow_anonymous;
    bool follow_symlinks;
    bool profile_exit;
    bool help;
    bool version;
};

/* Fills in the defaults too. Call options_fini() whatever the result. */
rec_status options_parse(struct options *options, int argc, char **argv, rec_error *err);
void options_fini(struct options *options);
void options_print_help(void);

#endif
