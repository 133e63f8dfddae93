/* map.h: orders the entries of an unpacked map. */
#ifndef DECODE_MAP_H
#define DECODE_MAP_H

#include "lib/decode/arena.h"

#include <protobuf-c/protobuf-c.h>

/* Sorts by key. Of entries with one key only the last stays, and *count is lowered to match. */
rec_status map_sort(ProtobufCMessage **map, size_t *count, struct arena *arena, rec_error *err);

#endif
