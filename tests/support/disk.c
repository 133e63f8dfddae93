/* disk.c: a file in memory that a test can change, watch and break. */
#include "tests/support/disk.h"

#include <check.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool call_fails(struct disk *disk)
{
    disk->calls++;
    if (disk->calls == disk->intrude_call)
        blob_add(&disk->bytes, DISK_INTRUSION, strlen(DISK_INTRUSION));
    bool fails = disk->calls == disk->fail_call ||
                 (disk->keep_failing && disk->fail_call > 0 && disk->calls > disk->fail_call);
    disk->failures += fails;
    return fails;
}

static int disk_read_at(void *context, uint64_t file_offset, void *into, size_t size, size_t *done)
{
    struct disk *disk = context;
    if (call_fails(disk))
        return disk->fail_errno;
    if (size > disk->largest_read)
        disk->largest_read = size;
    *done = file_offset < disk->bytes.size ? smaller(size, disk->bytes.size - file_offset) : 0;
    if (disk->max_transfer)
        *done = smaller(*done, disk->max_transfer);
    if (*done > 0)
        memcpy(into, disk->bytes.data + file_offset, *done);
    disk->bytes_read += *done;
    return 0;
}

static int disk_append(void *context, const struct iovec *parts, int count, size_t *done)
{
    struct disk *disk = context;
    if (call_fails(disk))
        return disk->fail_errno;
    if (count > IOV_MAX)
        return EINVAL;
    if (disk->quota && disk->bytes.size >= disk->quota)
        return ENOSPC;
    size_t limit = disk->max_transfer ? disk->max_transfer : SIZE_MAX;
    if (disk->quota)
        limit = smaller(limit, disk->quota - disk->bytes.size);
    *done = 0;
    for (int i = 0; i < count; i++) {
        size_t size = smaller(parts[i].iov_len, limit - *done);
        blob_add(&disk->bytes, parts[i].iov_base, size);
        *done += size;
    }
    return 0;
}

static int disk_size(void *context, uint64_t *size)
{
    struct disk *disk = context;
    if (call_fails(disk))
        return disk->fail_errno;
    *size = disk->bytes.size;
    return 0;
}

static int disk_truncate(void *context, uint64_t size)
{
    struct disk *disk = context;
    if (call_fails(disk))
        return disk->fail_errno;
    ck_assert_uint_le(size, disk->bytes.size);
    disk->bytes.size = size;
    return 0;
}

static int disk_sync(void *context)
{
    struct disk *disk = context;
    disk->syncs++;
    if (call_fails(disk)) {
        disk->failed_syncs++;
        return disk->fail_errno;
    }
    disk->synced_size = disk->bytes.size;
    return 0;
}

static const rec_io disk_io = {
    .read_at = disk_read_at,
    .append = disk_append,
    .size = disk_size,
    .truncate = disk_truncate,
    .sync = disk_sync,
};

struct disk *disk_new(const struct blob *content, rec_codec codec)
{
    struct disk *disk = calloc(1, sizeof *disk);
    if (!disk || rec_file_new(&disk_io, disk, &disk->file, NULL) != REC_OK)
        abort();
    if (content)
        blob_add_encoded(&disk->bytes, codec, content->data, content->size);
    disk->synced_size = disk->bytes.size;
    disk->fail_errno = EIO;
    return disk;
}

void disk_free(struct disk *disk)
{
    rec_file_close(disk->file, NULL);
    blob_free(&disk->bytes);
    free(disk);
}

char *scratch_path_new(void)
{
    const char *parent = getenv("TMPDIR");
    char *path;
    if (asprintf(&path, "%s/librecord-XXXXXX/file", parent ? parent : "/tmp") < 0)
        abort();
    char *slash = strrchr(path, '/');
    *slash = '\0';
    ck_assert_ptr_nonnull(mkdtemp(path));
    *slash = '/';
    return path;
}

void scratch_path_free(char *path)
{
    (void)remove(path);
    *strrchr(path, '/') = '\0';
    ck_assert_int_eq(rmdir(path), 0);
    free(path);
}
