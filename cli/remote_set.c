/* remote_set.c: opens a daemon's data set. */
#include "cli/remote_set.h"

#include <stdio.h>
#include <string.h>

rec_status remote_set_open(const struct target_spec *spec, struct client *client,
                           struct wire_dataset_reply *set, rec_error *err)
{
    struct wire_dataset request = {.spec = wire_str_of(spec->url.file)};
    rec_status status =
        client_dataset(client, spec->partial ? WIRE_FLAG_PARTIAL : 0, &request, set, err);
    if (status == REC_INCOMPLETE && !spec->partial) {
        size_t used = strlen(err->detail);
        snprintf(err->detail + used, sizeof err->detail - used,
                 "; --partial accepts its whole records");
    }
    return status;
}

static bool may_be_set(const char *name, rec_status status)
{
    /* A folder gives this. */
    if (status == REC_NOT_RECORD_FILE)
        return true;
    bool is_spec = !*name || name[strlen(name) - 1] == '/' || strpbrk(name, TARGET_PATTERN_SIGNS);
    return is_spec && (status == REC_NOT_FOUND || status == REC_BAD_REQUEST);
}

bool remote_set_retry(const struct target_spec *spec, struct client *client, rec_status *status,
                      struct wire_dataset_reply *set, rec_error *err)
{
    if (!may_be_set(spec->url.file, *status))
        return false;
    rec_error as_file = *err;
    *status = remote_set_open(spec, client, set, err);
    if (*status == as_file.status && strcmp(remote_name(spec, client), spec->url.file) == 0 &&
        *status == REC_NOT_RECORD_FILE)
        *err = as_file;
    return *status == REC_OK;
}
