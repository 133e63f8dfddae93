#include "daemon/store/notices.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/base/pool.h"
#include "daemon/store/root.h"

static struct {
    /* Made with the first watch, and never closed: loops use it without the lock. */
    atomic_int fd;
    atomic_uint readers;  /* threads that hold events which are not counted yet */
    pthread_mutex_t lock; /* guards the rest */
    struct table by_watch;
    struct list all;
} notices = {.fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER, .all = {&notices.all, &notices.all}};

static struct notice *find(int watch)
{
    struct table_node *node = table_find(&notices.by_watch, &watch, sizeof watch);
    return node ? CONTAINER_OF(node, struct notice, node) : NULL;
}

struct notice *notice_for_blocking(int fd)
{
    MAY_BLOCK();
    pthread_mutex_lock(&notices.lock);
    if (notices.fd < 0)
        notices.fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    int watch = inotify_add_watch(notices.fd, root_link_to(fd).text,
                                  IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF | IN_OPEN | IN_CLOSE);
    struct notice *notice = find(watch);
    if (watch >= 0 && !notice) {
        notice = must_zalloc(sizeof *notice);
        notice->count = 1;
        notice->watch = watch;
        table_insert(&notices.by_watch, &notice->node, &notice->watch, sizeof watch);
        list_append(&notices.all, &notice->link);
    }
    if (notice)
        notice->refs++;
    pthread_mutex_unlock(&notices.lock);
    return notice;
}

void notice_unref_blocking(struct notice *notice)
{
    if (!notice)
        return;
    pthread_mutex_lock(&notices.lock);
    if (--notice->refs == 0) {
        inotify_rm_watch(notices.fd, notice->watch);
        table_remove(&notices.by_watch, &notice->node);
        list_remove(&notice->link);
        free(notice);
    }
    pthread_mutex_unlock(&notices.lock);
}

static void count_event(const struct inotify_event *event)
{
    struct notice *notice = find(event->wd);
    if (notice && event->mask & IN_OPEN)
        notice->openings++;
    else if (notice && event->mask & IN_CLOSE)
        notice->openings -= notice->openings > 0;
    if (notice && event->mask & ~(uint32_t)(IN_OPEN | IN_CLOSE_NOWRITE))
        notice->count++;
    if (!(event->mask & IN_Q_OVERFLOW))
        return;
    LIST_EACH(node, &notices.all)
        CONTAINER_OF(node, struct notice, link)->count++;
}

void notices_catch_up(void)
{
    int fd = notices.fd;
    int pending = 0;
    /* In this order: an event that is no longer queued is with a reader, or has been counted. */
    if (fd < 0 || (ioctl(fd, FIONREAD, &pending) == 0 && !pending && !notices.readers))
        return;
    notices.readers++;
    pthread_mutex_lock(&notices.lock);
    /* Events about a watched file carry no name. */
    struct inotify_event events[256];
    for (ssize_t size = sizeof events; size == sizeof events;) {
        size = read(fd, events, sizeof events);
        for (ssize_t i = 0; i < size / (ssize_t)sizeof *events; i++)
            count_event(&events[i]);
    }
    pthread_mutex_unlock(&notices.lock);
    notices.readers--;
}
