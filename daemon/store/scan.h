/* scan.h: a pass over the records of a file that can be taken up again. */
#ifndef DAEMON_SCAN_H
#define DAEMON_SCAN_H

#include "daemon/store/prefix.h"

struct scan {
    struct prefix prefix;
    rec_file *file;
    rec_scanner *scanner;
    uint64_t content_id;
};

void scan_fini(struct scan *scan);
/* Whether a scanner's status says how the file ends, and not that we failed to read it. */
bool scan_has_ended(rec_status status);

#endif
