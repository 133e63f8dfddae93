#include "daemon/base/timeline.h"

#include <stdbool.h>
#include <string.h>

const char *span_name(enum span_kind kind)
{
    static const char *const names[SPAN_KIND_COUNT] = {
        [SPAN_QUEUE] = "queue",       [SPAN_INDEX] = "index",     [SPAN_DISK] = "disk",
        [SPAN_CHECKSUM] = "checksum", [SPAN_INFLATE] = "inflate", [SPAN_SYNC] = "sync",
        [SPAN_WAIT] = "wait",         [SPAN_DECODE] = "decode",   [SPAN_SEND] = "send",
    };
    return names[kind];
}

void timeline_begin(struct timeline *timeline, uint64_t now_ns)
{
    *timeline =
        (struct timeline){.start_ns = now_ns, .current = SPAN_QUEUE, .current_since_ns = now_ns};
}

/* When room runs short, time goes to the latest span of its kind, so the totals stay right. */
static void add(struct timeline *timeline, uint8_t kind, uint64_t duration_ns)
{
    const uint8_t *same = memrchr(timeline->kinds, kind, timeline->count);
    bool is_crowded = timeline->count >= MAX_SPANS - SPAN_KIND_COUNT;
    if (!same || (!is_crowded && same != &timeline->kinds[timeline->count - 1])) {
        same = &timeline->kinds[timeline->count];
        timeline->kinds[timeline->count++] = kind;
    }
    timeline->duration_ns[same - timeline->kinds] += duration_ns;
}

void timeline_switch(struct timeline *timeline, enum span_kind kind)
{
    uint64_t now_ns = uv_hrtime();
    add(timeline, timeline->current, now_ns - timeline->current_since_ns - timeline->checksum_ns);
    if (timeline->checksum_ns)
        add(timeline, SPAN_CHECKSUM, timeline->checksum_ns);
    timeline->checksum_ns = 0;
    timeline->current = (uint8_t)kind;
    timeline->current_since_ns = now_ns;
}
