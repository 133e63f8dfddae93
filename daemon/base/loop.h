/*
 * loop.h: the event loops, one per thread, and the mailbox through which others reach them.
 *
 * A module keeps its per-loop state in a _Thread_local struct, which it sets up in a *_start
 * function that runs on each loop.
 */
#ifndef DAEMON_LOOP_H
#define DAEMON_LOOP_H

#include <stdbool.h>
#include <uv.h>

#include "daemon/base/list.h"

/* Work for another thread. Embed it, and keep it alive until it runs. */
struct task {
    struct list link;
    void (*run)(struct task *task);
};

struct loop;

/* Returns 0 or a libuv error. */
int loops_init(unsigned count);
/* Calls `start` on every loop, and runs them until all have stopped. The caller is loop 0. */
void loops_run(void (*start)(void));
/* Call it once no other thread is left to post. */
void loops_fini(void);
unsigned loop_count(void);
struct loop *loop_at(unsigned number);

/* NULL on a thread that is not a loop. */
struct loop *loop_current(void);
/* These concern the calling thread's loop. */
unsigned loop_number(void);
uv_loop_t *loop_uv(void);
uint64_t loop_now_ms(void);
/* Closes the mailbox, so that the loop ends once its other handles are closed. */
void loop_stop(void);

/* From any thread. Tasks run in the order posted. */
void loop_post(struct loop *loop, struct task *task, void (*run)(struct task *));

#endif
