/*
 * fault_shim.c: preloaded into a daemon, makes its writes and syncs fail. faults.py drives it.
 *
 * The file named by FAULT_RULE, while it exists, holds one line: CALL BYTES ERRNO ONCE PATTERN.
 * A "write" or "sync" of a path that matches PATTERN fails with ERRNO, or kills the process if that
 * is 0; with -1, a sync waits until the rule is gone. A write first stores BYTES. FAULT_CLOCK is a
 * number of seconds to add to time().
 */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

struct fault {
    size_t bytes;
    int error;
};

/* A short write is reported as such, and its error comes with the next call, as on a real disk. */
static _Thread_local int deferred_error;

static bool matches(int fd, const char *pattern)
{
    char link[32];
    char path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && fnmatch(pattern, path, 0) == 0;
}

static bool strikes(const char *call, int fd, struct fault *fault)
{
    const char *rule_path = getenv("FAULT_RULE");
    int rule_fd = rule_path ? open(rule_path, O_RDONLY | O_CLOEXEC) : -1;
    if (rule_fd < 0)
        return false;
    char rule[PATH_MAX] = "";
    ssize_t size = read(rule_fd, rule, sizeof rule - 1);
    close(rule_fd);
    if (size <= 0 || strncmp(rule, call, strlen(call)) != 0)
        return false;
    char *rest = rule + strlen(call);
    fault->bytes = strtoull(rest, &rest, 10);
    fault->error = (int)strtol(rest, &rest, 10);
    bool once = strtol(rest, &rest, 10);
    /* Of several threads, only one can delete the rule. */
    return matches(fd, rest + 1) && (!once || unlink(rule_path) == 0);
}

static int fail(int error)
{
    if (error == 0) {
        kill(getpid(), SIGKILL);
        pause();
    }
    errno = error;
    return -1;
}

static ssize_t write_start(int fd, const struct iovec *parts, int count, size_t limit)
{
    size_t done = 0;
    for (int i = 0; i < count && done < limit; i++) {
        size_t size = parts[i].iov_len < limit - done ? parts[i].iov_len : limit - done;
        if (syscall(SYS_write, fd, parts[i].iov_base, size) != (long)size)
            abort();
        done += size;
    }
    return (ssize_t)done;
}

ssize_t writev(int fd, const struct iovec *iovec, int count)
{
    struct fault fault = {0, deferred_error};
    deferred_error = 0;
    if (!fault.error && !strikes("write", fd, &fault))
        return syscall(SYS_writev, fd, iovec, count);
    ssize_t done = write_start(fd, iovec, count, fault.bytes);
    if (done == 0 || fault.error == 0)
        return fail(fault.error);
    deferred_error = fault.error;
    return done;
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    struct fault fault;
    if (strikes("write", fd, &fault))
        return fail(fault.error);
    return syscall(SYS_pwrite64, fd, buf, n, offset);
}

static int sync_by(long call, int fd)
{
    struct fault fault;
    while (strikes("sync", fd, &fault)) {
        if (fault.error >= 0)
            return fail(fault.error);
        usleep(10000);
    }
    return (int)syscall(call, fd);
}

int fsync(int fd)
{
    return sync_by(SYS_fsync, fd);
}

int fdatasync(int fildes)
{
    return sync_by(SYS_fdatasync, fildes);
}

time_t time(time_t *timer)
{
    const char *shift = getenv("FAULT_CLOCK");
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    now.tv_sec += shift ? strtol(shift, NULL, 10) : 0;
    if (timer)
        *timer = now.tv_sec;
    return now.tv_sec;
}
