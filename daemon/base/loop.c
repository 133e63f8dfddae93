#include "daemon/base/loop.h"

#include <pthread.h>
#include <stdlib.h>

#include "daemon/base/util.h"

struct loop {
    uv_loop_t uv;
    uv_async_t wakeup;
    pthread_t thread;
    pthread_mutex_t lock;
    struct list mailbox; /* guarded by lock */
};

static struct loop *loops;
static unsigned count_of_loops;
static void (*start_loop)(void);
static _Thread_local struct loop *current;

static void read_mailbox(uv_async_t *wakeup)
{
    struct loop *loop = wakeup->data;
    struct list tasks;
    list_init(&tasks);
    pthread_mutex_lock(&loop->lock);
    list_splice(&tasks, &loop->mailbox);
    pthread_mutex_unlock(&loop->lock);
    while (!list_empty(&tasks)) {
        struct task *task = CONTAINER_OF(list_shift(&tasks), struct task, link);
        task->run(task);
    }
}

void loop_post(struct loop *loop, struct task *task, void (*run)(struct task *))
{
    task->run = run;
    pthread_mutex_lock(&loop->lock);
    bool first = list_empty(&loop->mailbox);
    list_append(&loop->mailbox, &task->link);
    pthread_mutex_unlock(&loop->lock);
    /* Loops outlive every thread that posts, and waking a stopped one is harmless. */
    if (first)
        uv_async_send(&loop->wakeup);
}

int loops_init(unsigned count)
{
    loops = must_zalloc(count * sizeof *loops);
    count_of_loops = count;
    for (struct loop *loop = loops; loop < loops + count; loop++) {
        int error = uv_loop_init(&loop->uv);
        if (!error)
            error = uv_async_init(&loop->uv, &loop->wakeup, read_mailbox);
        if (error)
            return error;
        loop->wakeup.data = loop;
        pthread_mutex_init(&loop->lock, NULL);
        list_init(&loop->mailbox);
    }
    return 0;
}

static void *run_loop(void *loop)
{
    current = loop;
    start_loop();
    uv_run(&current->uv, UV_RUN_DEFAULT);
    current = NULL;
    return NULL;
}

void loops_run(void (*start)(void))
{
    start_loop = start;
    for (unsigned i = 1; i < count_of_loops; i++) {
        int error = pthread_create(&loops[i].thread, NULL, run_loop, &loops[i]);
        must_have(error ? NULL : &loops[i]);
    }
    run_loop(&loops[0]);
    for (unsigned i = 1; i < count_of_loops; i++)
        pthread_join(loops[i].thread, NULL);
}

void loops_fini(void)
{
    for (unsigned i = 0; i < count_of_loops; i++) {
        int open_handles = uv_loop_close(&loops[i].uv);
        INVARIANT(!open_handles);
    }
    free(loops);
    loops = NULL;
}

void loop_stop(void)
{
    uv_close((uv_handle_t *)&current->wakeup, NULL);
}

unsigned loop_count(void)
{
    return count_of_loops;
}

struct loop *loop_at(unsigned number)
{
    return &loops[number];
}

struct loop *loop_current(void)
{
    return current;
}

unsigned loop_number(void)
{
    return (unsigned)(current - loops);
}

uv_loop_t *loop_uv(void)
{
    return &current->uv;
}

uint64_t loop_now_ms(void)
{
    return uv_now(&current->uv);
}
