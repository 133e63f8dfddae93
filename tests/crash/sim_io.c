/* sim_io.c: the I/O tables of the simulated machine, which count, shorten and fail calls. */
#include "tests/crash/sim.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Begins a call, and returns the errno value with which it must fail, or 0. */
static int enter(struct sim *sim)
{
    sim->calls++;
    if (sim->on_call)
        sim->on_call(sim);
    bool fails = (sim->fault == FAIL_ONCE && sim->calls == sim->fault_call) ||
                 (sim->fault == FAIL_FOR_GOOD && sim->calls >= sim->fault_call);
    sim->failures += fails;
    return fails ? EIO : 0;
}

static size_t shorten(struct sim *sim, size_t size)
{
    bool is_short = sim->has_short_transfers && size > 1 && pick(&sim->seed, 5) == 0;
    return is_short ? 1 + pick(&sim->seed, size - 1) : size;
}

static int read_from(struct sim *sim, const struct blob *bytes, uint64_t at, void *into,
                     size_t size, size_t *done)
{
    int errnum = enter(sim);
    if (errnum)
        return errnum;
    size_t left = at < bytes->size ? bytes->size - at : 0;
    *done = shorten(sim, size < left ? size : left);
    if (*done)
        memcpy(into, bytes->data + at, *done);
    return 0;
}

static int sim_read_at(void *context, uint64_t at, void *into, size_t size, size_t *done)
{
    struct inode *inode = context;
    return read_from(inode->sim, &inode->file.cache.bytes, at, into, size, done);
}

static int sim_read_device(void *context, uint64_t at, void *into, size_t size, size_t *done)
{
    struct inode *inode = context;
    return read_from(inode->sim, &inode->file.device, at, into, size, done);
}

/* How much of a write fits, when `reused` bytes are there to be overwritten. */
static size_t take_room(struct sim *sim, size_t size, size_t reused)
{
    if (sim->fault != FILL_UP || sim->calls < sim->fault_call || size <= reused)
        return size;
    size_t growth = size - reused < sim->room ? size - reused : sim->room;
    sim->room -= growth;
    return reused + growth;
}

static int sim_write_at(void *context, uint64_t at, const void *from, size_t size, size_t *done)
{
    struct inode *inode = context;
    struct sim *sim = inode->sim;
    int errnum = enter(sim);
    if (errnum)
        return errnum;
    size_t file_size = inode->file.cache.bytes.size;
    *done = take_room(sim, shorten(sim, size), at < file_size ? file_size - at : 0);
    if (*done == 0) {
        sim->failures++;
        return ENOSPC;
    }
    size_t first = pick(&sim->seed, *done);
    if (pick(&sim->seed, 2) && (at + first) % PAGE < first)
        first -= (at + first) % PAGE;
    sim_file_write(&inode->file, at, from, first, sim->now);
    if (sim->on_call)
        sim->on_call(sim);
    sim_file_write(&inode->file, at + first, (const uint8_t *)from + first, *done - first,
                   sim->now);
    return 0;
}

static int sim_append(void *context, const struct iovec *parts, int count, size_t *done)
{
    struct inode *inode = context;
    struct blob joined = {0};
    for (int i = 0; i < count; i++)
        blob_add(&joined, parts[i].iov_base, parts[i].iov_len);
    int errnum = sim_write_at(inode, inode->file.cache.bytes.size, joined.data, joined.size, done);
    blob_free(&joined);
    return errnum;
}

static int sim_size(void *context, uint64_t *size)
{
    struct inode *inode = context;
    int errnum = enter(inode->sim);
    if (!errnum)
        *size = inode->file.cache.bytes.size;
    return errnum;
}

static int sim_truncate(void *context, uint64_t size)
{
    struct inode *inode = context;
    inode->sim->on_cut(inode->sim, size);
    int errnum = enter(inode->sim);
    if (!errnum)
        sim_file_cut(&inode->file, size, inode->sim->now);
    return errnum;
}

static int sim_sync(void *context)
{
    struct inode *inode = context;
    int errnum = enter(inode->sim);
    if (errnum)
        sim_file_fail_sync(&inode->file, &inode->sim->seed);
    else
        sim_file_sync(&inode->file);
    return errnum;
}

static int sim_close(void *context)
{
    struct inode *inode = context;
    inode->handles--;
    return 0;
}

static rec_file *open_inode(struct sim *sim, struct inode *inode, const rec_io *io)
{
    rec_file *file = NULL;
    if (rec_file_new(io, inode, &file, NULL) != REC_OK)
        abort();
    inode->sim = sim;
    inode->handles++;
    return file;
}

rec_file *sim_open_records(struct sim *sim)
{
    static const rec_io io = {.read_at = sim_read_at,
                              .append = sim_append,
                              .size = sim_size,
                              .truncate = sim_truncate,
                              .sync = sim_sync,
                              .close = sim_close,
                              .read_device = sim_read_device};
    return open_inode(sim, &sim->records, &io);
}

static int names_open(void *sim, const char *name, bool create, rec_file **file)
{
    static const rec_io reading = {.read_at = sim_read_at, .size = sim_size, .close = sim_close};
    static const rec_io writing = {.write_at = sim_write_at, .sync = sim_sync, .close = sim_close};
    int errnum = enter(sim);
    struct inode *inode = sim_find(sim, name);
    if (errnum || (!inode && !create))
        return errnum ? errnum : ENOENT;
    if (!inode)
        inode = sim_create(sim, name);
    else if (create)
        sim_file_cut(&inode->file, 0, 0);
    *file = open_inode(sim, inode, create ? &writing : &reading);
    return 0;
}

static int names_rename(void *sim, const char *from, const char *to)
{
    int errnum = enter(sim);
    struct inode *inode = sim_find(sim, from);
    if (errnum || !inode)
        return errnum ? errnum : ENOENT;
    sim_rename(sim, inode, to);
    return 0;
}

static int names_remove(void *sim, const char *name)
{
    return names_rename(sim, name, "");
}

static int names_sync(void *sim)
{
    int errnum = enter(sim);
    if (!errnum)
        sim_sync_names(sim);
    return errnum;
}

rec_folder sim_folder(struct sim *sim)
{
    static const rec_folder_io io = {names_open, names_rename, names_remove, names_sync};
    return (rec_folder){&io, sim};
}
