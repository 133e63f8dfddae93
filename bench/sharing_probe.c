/*
 * sharing_probe.c: counts the cache lines that would move between cores if each thread had its own.
 *
 * It stands in for the runtime of a build for ThreadSanitizer, and so gets the calls that the
 * compiler has put at each load and store. It also sees every mutex, in libraries too. The count is
 * the first eight bytes of the file that SHARING_COUNT names.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SLOT_BITS 22

/* A line's number, above 16 bits for the threads that have a copy. Only written lines are here. */
static _Atomic uint64_t slots[1 << SLOT_BITS];
static _Atomic uint64_t *moves;
static atomic_uint threads;
static _Thread_local uint64_t own_bit __attribute__((tls_model("initial-exec")));

__attribute__((constructor)) static void map_count(void)
{
    const char *path = getenv("SHARING_COUNT");
    void *count = mmap(NULL, 8, PROT_WRITE, MAP_SHARED, path ? open(path, O_RDWR) : -1, 0);
    if (count == MAP_FAILED)
        abort();
    moves = count;
}

static void note(const volatile void *address, bool is_write)
{
    if (!own_bit)
        own_bit = 1U << threads++ % 16;
    uint64_t line = (uintptr_t)address / 64;
    _Atomic uint64_t *slot = &slots[line * 0x9e3779b97f4a7c15U >> (64 - SLOT_BITS)];
    uint64_t state = *slot;
    uint64_t holders = state >> 16 == line ? state & 0xffff : 0;
    bool is_moved = is_write ? holders & ~own_bit : holders && !(holders & own_bit);
    if (is_moved && moves)
        ++*moves;
    if (is_write ? holders != own_bit : is_moved)
        *slot = line << 16 | own_bit | (is_write ? 0 : holders);
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    static int (*_Atomic next)(pthread_mutex_t *);
    if (!next)
        next = (int (*)(pthread_mutex_t *))dlsym(RTLD_NEXT, "pthread_mutex_lock");
    note(mutex, true);
    return next(mutex);
}

/* The build asks for no version of it, and would get the oldest, which refuses a null buffer. */
char *realpath(const char *name, char *resolved)
{
    return ((char *(*)(const char *, char *))dlsym(RTLD_NEXT, "realpath"))(name, resolved);
}

/* On a shared core, a line moves only when threads take turns, so they do after every reply. */
ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    sched_yield();
    return syscall(SYS_sendmsg, fd, message, flags);
}

#define HOOK(result, name, parameters, is_write, action)                                           \
    result __tsan_##name parameters;                                                               \
    result __tsan_##name parameters                                                                \
    {                                                                                              \
        note(at, is_write);                                                                        \
        action;                                                                                    \
    }

#define PLAIN(size)                                                                                \
    HOOK(void, read##size, (void *at), false, return )                                             \
    HOOK(void, write##size, (void *at), true, return )

#define CHANGE(bits, name)                                                                         \
    HOOK(uint##bits##_t, atomic##bits##_##name,                                                    \
         (_Atomic uint##bits##_t *at, uint##bits##_t value), true,                                 \
         return atomic_##name(at, value))

#define SWAP(bits, name)                                                                           \
    HOOK(int, atomic##bits##_##name,                                                               \
         (_Atomic uint##bits##_t *at, uint##bits##_t *expected, uint##bits##_t value), true,       \
         return atomic_compare_exchange_strong(at, expected, value))

#define ATOMIC(bits)                                                                               \
    HOOK(uint##bits##_t, atomic##bits##_load, (_Atomic uint##bits##_t *at), false, return *at)     \
    HOOK(void, atomic##bits##_store, (_Atomic uint##bits##_t *at, uint##bits##_t value), true,     \
         *at = value)                                                                              \
    CHANGE(bits, exchange)                                                                         \
    CHANGE(bits, fetch_add)                                                                        \
    CHANGE(bits, fetch_sub)                                                                        \
    SWAP(bits, compare_exchange_strong)                                                            \
    SWAP(bits, compare_exchange_weak)

PLAIN(1)
PLAIN(2)
PLAIN(4)
PLAIN(8)
PLAIN(16)
PLAIN(_range)
ATOMIC(8)
ATOMIC(32)
ATOMIC(64)

#define IGNORED(name)                                                                              \
    void __tsan_##name(void);                                                                      \
    void __tsan_##name(void)                                                                       \
    {                                                                                              \
    }

IGNORED(init)
IGNORED(func_entry)
IGNORED(func_exit)
IGNORED(atomic_signal_fence)
