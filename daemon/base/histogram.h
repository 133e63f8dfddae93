/* histogram.h: counters and durations that one thread at a time adds to, and any thread reads. */
#ifndef DAEMON_HISTOGRAM_H
#define DAEMON_HISTOGRAM_H

#include <stdatomic.h>
#include <stdint.h>

typedef _Atomic uint64_t counter;

/* With one writer, no locked instruction is needed. */
static inline void counter_add(counter *value, uint64_t more)
{
    atomic_store_explicit(value, atomic_load_explicit(value, memory_order_relaxed) + more,
                          memory_order_relaxed);
}

static const uint64_t histogram_bounds_us[] = {25,     100,     250,     500,     1000,   2500,
                                               5000,   10000,   25000,   50000,   100000, 250000,
                                               500000, 1000000, 2500000, 10000000};
#define HISTOGRAM_BOUNDS (sizeof histogram_bounds_us / sizeof *histogram_bounds_us)

struct histogram {
    counter buckets[HISTOGRAM_BOUNDS + 1]; /* not cumulative; the last has no bound */
    counter sum_ns;
};

static inline void histogram_add(struct histogram *histogram, uint64_t duration_ns)
{
    unsigned bucket = 0;
    while (bucket < HISTOGRAM_BOUNDS && duration_ns > histogram_bounds_us[bucket] * 1000)
        bucket++;
    counter_add(&histogram->buckets[bucket], 1);
    counter_add(&histogram->sum_ns, duration_ns);
}

static inline void histogram_merge(struct histogram *into, const struct histogram *from)
{
    for (unsigned bucket = 0; bucket <= HISTOGRAM_BOUNDS; bucket++)
        counter_add(&into->buckets[bucket], from->buckets[bucket]);
    counter_add(&into->sum_ns, from->sum_ns);
}

#endif
