#include "daemon/store/progress.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct progress progress; /* guarded by lock */

void progress_add(int64_t files, int64_t bytes_done, int64_t bytes_total)
{
    pthread_mutex_lock(&lock);
    progress.files += (uint64_t)files;
    progress.bytes_done += (uint64_t)bytes_done;
    progress.bytes_total += (uint64_t)bytes_total;
    if (progress.files == 0)
        progress = (struct progress){0};
    pthread_mutex_unlock(&lock);
}

struct progress progress_now(void)
{
    pthread_mutex_lock(&lock);
    struct progress now = progress;
    pthread_mutex_unlock(&lock);
    return now;
}
