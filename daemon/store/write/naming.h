/* naming.h: creates names in the served path, and makes them durable. */
#ifndef DAEMON_NAMING_H
#define DAEMON_NAMING_H

#include "record.h"

/* Creates an empty file and its folders. REC_CONFLICT if the name is taken. */
rec_status naming_create_blocking(const char *name, rec_error *err);
/* Creates only its folders. */
rec_status naming_create_folders_blocking(const char *name, rec_error *err);
/* Takes back naming_create_blocking(), if the file behind `fd` is still empty. */
bool naming_uncreate_blocking(int fd);
/* Makes the name of the file behind `fd` durable, and those of its folders. */
rec_status naming_sync_blocking(int fd, rec_error *err);

#endif
