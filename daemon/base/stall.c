#include "daemon/base/stall.h"

#include <sys/resource.h>
#include <uv.h>

#define SUSPECT_NS 40000

/* Asking the kernel costs a system call, so the clock is asked first. */
bool stall_check(uint64_t *since_ns)
{
    static _Thread_local long known_faults;
    uint64_t now_ns = uv_hrtime();
    bool is_suspect = now_ns - *since_ns > SUSPECT_NS;
    *since_ns = now_ns;
    struct rusage usage;
    if (!is_suspect || getrusage(RUSAGE_THREAD, &usage) != 0 || usage.ru_majflt == known_faults)
        return false;
    known_faults = usage.ru_majflt;
    return true;
}
