/* locate.h: finds a record in an index, or says why there is none. */
#ifndef DAEMON_LOCATE_H
#define DAEMON_LOCATE_H

#include "daemon/service/reading.h"

struct place {
    uint64_t number;
    uint64_t offset;
    uint64_t size; /* of the frame */
};

/*
 * The target has passed target_check(). On failure, only place->offset is set, perhaps to
 * REC_NO_OFFSET. If the index does not reach far enough, this asks for more and gives REC_BUSY.
 */
rec_status locate(struct target *target, struct position position, struct place *place,
                  rec_error *err);

#endif
