/*
 * remote_set.h: a URL names a file or a data set, and only the daemon knows which. Commands try it
 * as a file first, which costs a file nothing and does not wait for its index.
 */
#ifndef CLI_REMOTE_SET_H
#define CLI_REMOTE_SET_H

#include "cli/target.h"
#include "proto/client_dataset.h"

/* Pins a snapshot of the data set. */
rec_status remote_set_open(const struct target_spec *spec, struct client *client,
                           struct wire_dataset_reply *set, rec_error *err);
/*
 * After the first request for a file has given *status and `err`: if the URL may be a data set,
 * opens that, and updates both. Returns whether it is now open.
 */
bool remote_set_retry(const struct target_spec *spec, struct client *client, rec_status *status,
                      struct wire_dataset_reply *set, rec_error *err);

#endif
