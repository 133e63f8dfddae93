/* probe.h: looks for signs of records where detection gives up. Not installed. */
#ifndef RECORD_SALVAGE_PROBE_H
#define RECORD_SALVAGE_PROBE_H

#include "record.h"

/* Like rec_detect(), but also succeeds for a record file whose start is cut or damaged. */
rec_status probe_codec(rec_file *file, const rec_salvage_options *options, rec_codec *codec,
                       rec_error *err);
/*
 * Finds the first gzip member from `from` on, or gives REC_NO_OFFSET. Before `break_file_off`, the
 * bytes may be a payload of the broken member, so one there must also show a record header.
 */
rec_status probe_member(rec_file *file, uint64_t from, uint64_t break_file_off, uint64_t *found,
                        rec_error *err);

#endif
