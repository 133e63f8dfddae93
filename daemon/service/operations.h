/* operations.h: each of these starts an operation, which ends in one call of service_finish(). */
#ifndef DAEMON_OPERATIONS_H
#define DAEMON_OPERATIONS_H

#include "daemon/service/service.h"

void op_read(struct request *request);
void op_batch(struct request *request);
void op_append(struct request *request);
void op_publish(struct request *request);
void op_discard(struct request *request);
void op_info(struct request *request);
void op_files(struct request *request);
void op_download(struct request *request);
void op_trace(struct request *request);
void op_progress(struct request *request);

/* The part of op_read() for data sets. */
void op_read_dataset(struct request *request);

/* Whether a read that has failed with `status` now waits, and will be started again. */
bool op_read_parks(struct request *request, rec_status status);
/* Ends the wait of a read, if it is waiting. */
void op_read_hurry(struct request *request);

#endif
