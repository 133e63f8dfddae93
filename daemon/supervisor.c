#include "daemon/supervisor.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#ifdef HAVE_SYSTEMD
#include <systemd/sd-daemon.h>
#endif

#include "daemon/base/loop.h"
#include "daemon/base/util.h"
#include "daemon/net/listener.h"

#ifdef HAVE_SYSTEMD
static void notify(const char *state)
{
    sd_notify(0, state);
}

/* 0 if nobody is watching. */
static uint64_t watchdog_timeout_us(void)
{
    uint64_t timeout_us;
    return sd_watchdog_enabled(0, &timeout_us) > 0 ? timeout_us : 0;
}

rec_status supervisor_adopt_sockets(bool may_be_public, rec_error *err)
{
    char **names = NULL;
    int count = sd_listen_fds_with_names(0, &names);
    if (count < 0)
        return rec_fail_errno(err, -count, REC_NO_OFFSET, "cannot take the sockets in LISTEN_FDS");
    rec_status status = REC_OK;
    for (int i = 0; i < count; i++) {
        enum protocol protocol = strcmp(names[i], "binary") ? PROTOCOL_HTTP : PROTOCOL_BINARY;
        if (status == REC_OK)
            status = listener_inherit(protocol, SD_LISTEN_FDS_START + i, may_be_public, err);
        free(names[i]);
    }
    free(names);
    return status;
}
#else
static void notify(const char *state)
{
    (void)state;
}

static uint64_t watchdog_timeout_us(void)
{
    return 0;
}

rec_status supervisor_adopt_sockets(bool may_be_public, rec_error *err)
{
    (void)may_be_public, (void)err;
    return REC_OK;
}
#endif

/* The watchdog is fed only when every loop has answered a roll call, so one stuck loop starves it.
 */
static struct {
    uv_timer_t timer;
    struct task *calls; /* one for each loop */
    atomic_uint unanswered;
} roll;

static void answer_call(struct task *call)
{
    (void)call;
    if (--roll.unanswered == 0)
        notify("WATCHDOG=1");
}

static void call_roll(uv_timer_t *timer)
{
    (void)timer;
    if (roll.unanswered)
        return;
    roll.unanswered = loop_count();
    for (unsigned i = 0; i < loop_count(); i++)
        loop_post(loop_at(i), &roll.calls[i], answer_call);
}

void supervisor_start(void)
{
    notify("READY=1\nSTATUS=Serving");
    uv_timer_init(loop_uv(), &roll.timer);
    uint64_t timeout_us = watchdog_timeout_us();
    if (!timeout_us)
        return;
    roll.calls = must_zalloc(loop_count() * sizeof *roll.calls);
    /* A quarter of the timeout leaves the loops most of it to answer in. */
    uv_timer_start(&roll.timer, call_roll, 0, max_u64(1, timeout_us / 4000));
}

void supervisor_stop(void)
{
    notify("STOPPING=1\nSTATUS=Finishing the requests under way");
    uv_close((uv_handle_t *)&roll.timer, NULL);
}

void supervisor_fini(void)
{
    free(roll.calls);
}
