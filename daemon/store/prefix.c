#include "daemon/store/prefix.h"

#include <errno.h>
#include <unistd.h>

#include "daemon/base/pool.h"

static int read_prefix(void *context, uint64_t file_offset, void *into, size_t size, size_t *done)
{
    MAY_BLOCK();
    struct prefix *prefix = context;
    ssize_t got = 0;
    if (file_offset < prefix->size)
        got =
            pread(prefix->fd, into, min_u64(size, prefix->size - file_offset), (off_t)file_offset);
    if (got < 0)
        return errno;
    *done = (size_t)got;
    if (got > 0)
        prefix->read_up_to = file_offset + (uint64_t)got;
    return 0;
}

static int size_of_prefix(void *context, uint64_t *size)
{
    *size = ((const struct prefix *)context)->size;
    return 0;
}

rec_file *prefix_file(struct prefix *prefix)
{
    static const rec_io io = {.read_at = read_prefix, .size = size_of_prefix};
    rec_file *file = NULL;
    rec_file_new(&io, prefix, &file, NULL);
    return must_have(file);
}
