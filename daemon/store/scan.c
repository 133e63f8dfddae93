#include "daemon/store/scan.h"

void scan_fini(struct scan *scan)
{
    rec_scanner_free(scan->scanner);
    rec_file_close(scan->file, NULL);
    *scan = (struct scan){0};
}

bool scan_has_ended(rec_status status)
{
    return status == REC_OUT_OF_RANGE || status == REC_INCOMPLETE || status == REC_DATA_LOSS;
}
