#include "daemon/store/cache/copy.h"

#include <endian.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/util.h"

#define SECTOR 512

void copy_mask(const struct copy *copy, uint64_t offset, uint8_t *bytes, size_t size)
{
    typedef uint64_t words __attribute__((vector_size(16)));
    for (uint8_t *end = bytes + size; bytes < end;) {
        uint64_t key = hash_mix(copy->content_id, offset / SECTOR);
        unsigned turn = offset % 8 * 8;
        key = htole64(key >> turn | key << (-turn & 63));
        size_t length = min_u64((size_t)(end - bytes), SECTOR - offset % SECTOR);
        size_t done = 0;
#pragma GCC unroll 4
        for (; done + sizeof(words) <= length; done += sizeof(words)) {
            words block;
            memcpy(&block, bytes + done, sizeof block);
            block ^= key;
            memcpy(bytes + done, &block, sizeof block);
        }
        for (; done < length; done++)
            bytes[done] ^= (uint8_t)(le64toh(key) >> done % 8 * 8);
        bytes += length;
        offset += length;
    }
}

static void map_up_to(struct copy *copy, int fd, uint64_t size)
{
    const struct mapping *latest = copy->mapping;
    if ((latest && latest->size >= size) || copy->mapping_count == COPY_MAPPINGS)
        return;
    struct mapping *mapping = mapping_new(fd, max_u64(size, copy->reserved));
    if (mapping)
        copy->mapping = copy->mappings[copy->mapping_count++] = mapping;
}

void copy_load_blocking(struct copy *copy, uint64_t content_id)
{
    copy->entry = cache_hold(CACHE_COPY, content_id);
    copy->content_id = content_id;
    int fd = copy->entry ? cache_open(copy->entry, O_RDONLY) : -1;
    struct stat about;
    if (fd < 0)
        return;
    if (fstat(fd, &about) == 0 && copy_reserve_blocking(copy, (uint64_t)about.st_size)) {
        map_up_to(copy, fd, (uint64_t)about.st_size);
        copy->end = (uint64_t)about.st_size;
    }
    close(fd);
}

void copy_fini_blocking(struct copy *copy)
{
    for (unsigned i = 0; i < copy->mapping_count; i++)
        mapping_unref(copy->mappings[i]);
    if (copy->entry && copy->end)
        cache_resize(copy->entry, copy->end);
    else if (copy->entry)
        cache_delete(copy->entry);
    cache_release(copy->entry);
}

bool copy_reserve_blocking(struct copy *copy, uint64_t size)
{
    if (size > copy->reserved && (!copy->entry || !cache_resize(copy->entry, size)))
        return false;
    copy->reserved = max_u64(copy->reserved, size);
    return true;
}

bool copy_extend_blocking(struct copy *copy, uint64_t offset, const uint8_t *bytes, size_t size)
{
    uint64_t start = copy->end;
    uint64_t end = offset + size;
    if (end <= start)
        return true;
    INVARIANT(offset <= start);
    /* Other passes, and other programs, have used the disk since the room was reserved. */
    int fd = copy_reserve_blocking(copy, end) && cache_leaves_disk_free(end - start)
                 ? cache_open(copy->entry, O_RDWR | O_CREAT)
                 : -1;
    if (fd < 0)
        return false;
    size = end - start;
    uint8_t *masked = memcpy(must_have(malloc(size)), bytes + (start - offset), size);
    copy_mask(copy, start, masked, size);
    bool is_written = pwrite(fd, masked, size, (off_t)start) == (ssize_t)size;
    free(masked);
    if (is_written) {
        map_up_to(copy, fd, end);
        copy->end = end;
    }
    close(fd);
    return is_written;
}

void copy_drop_blocking(struct copy *copy)
{
    copy->end = 0;
    copy->mapping = NULL;
    copy->reserved = 0;
    if (copy->entry)
        cache_delete(copy->entry);
}
