/*
 * positions.h: reads the body of a batch, {"indices": [...]} or {"offsets": [...]}. Through cJSON,
 * that costs a quarter of the whole request, takes 80 bytes an item, and rounds from 2^53 on.
 */
#ifndef DAEMON_POSITIONS_H
#define DAEMON_POSITIONS_H

#include "daemon/service/request.h"

/* Sets the request's items, or its error. A zero byte follows the `size` bytes of `body`. */
rec_status positions_parse(struct request *request, const char *body, size_t size);

#endif
