/*
 * The file is a head of HEAD_SIZE bytes, and then what rec_index_save() writes. The head is a
 * TFRecord frame: the fields of `enum field` as little-endian u64, and the text of the file's end.
 */
#include "daemon/store/cache/saved_index.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bytes.h"
#include "daemon/base/pool.h"
#include "daemon/store/cache/cache.h"

enum field {
    FIELD_INODE,
    FIELD_BIRTH,
    FIELD_SIZE,
    FIELD_MODIFIED,
    FIELD_CHANGED,
    FIELD_SAMPLE,
    FIELD_CONTENT_ID,
    FIELD_GENERATION,
    FIELD_CODEC,
    FIELD_INDEXED,
    FIELD_UNCONFIRMED,
    FIELD_VERIFIED_END,
    FIELD_END_STATUS,
    FIELD_END_OFFSET,
    FIELD_END_NEXT_OFFSET,
    FIELD_COUNT
};

#define PAYLOAD_SIZE (8 * FIELD_COUNT + REC_DETAIL_SIZE)
#define HEAD_SIZE (PAYLOAD_SIZE + REC_FRAME_OVERHEAD)
/* A mapping takes a page at least, and Linux allows 65,530 of them by default. */
#define SMALLEST_MAPPED (2 * KIB)
#define MAX_MAPPED 30000

static atomic_uint mapped_count;

static void *map(int fd, size_t size, int protection)
{
    void *block =
        ++mapped_count <= MAX_MAPPED ? mmap(NULL, size, protection, MAP_SHARED, fd, 0) : MAP_FAILED;
    if (block != MAP_FAILED)
        return block;
    mapped_count--;
    return NULL;
}

static void unmap(void *unused, void *block, size_t size)
{
    (void)unused;
    munmap(block, size);
    mapped_count--;
}

static void *allocate_mapped(void *unused, size_t size)
{
    (void)unused;
    int fd = cache_open_scratch();
    if (fd < 0)
        return NULL;
    /* With its blocks reserved, a full disk cannot turn a store into SIGBUS. */
    void *block = fallocate(fd, 0, 0, (off_t)size) ? NULL : map(fd, size, PROT_READ | PROT_WRITE);
    close(fd);
    return block;
}

static void *allocate_nothing(void *unused, size_t size)
{
    (void)unused, (void)size;
    return NULL;
}

static void free_block(void *unused, void *block, size_t size)
{
    (void)unused, (void)size;
    free(block);
}

static const rec_memory mapped_memory = {allocate_mapped, unmap, NULL};
static const rec_memory heap_memory = {allocate_nothing, free_block, NULL};

rec_index *saved_index_new(void)
{
    rec_index *index = NULL;
    rec_index_new(&index, NULL);
    rec_index_use_memory(must_have(index), &mapped_memory);
    return index;
}

static void encode_head(uint8_t *head, const struct identity *identity, const struct facts *facts)
{
    const uint64_t fields[FIELD_COUNT] = {
        [FIELD_INODE] = identity->inode,
        [FIELD_BIRTH] = identity->birth,
        [FIELD_SIZE] = facts->stamp.size,
        [FIELD_MODIFIED] = (uint64_t)facts->stamp.modified_ns,
        [FIELD_CHANGED] = (uint64_t)facts->stamp.changed_ns,
        [FIELD_SAMPLE] = facts->sample,
        [FIELD_CONTENT_ID] = facts->content_id,
        [FIELD_GENERATION] = facts->generation,
        [FIELD_CODEC] = facts->codec,
        /* Damage may have been a bad read, so it is looked at again. */
        [FIELD_INDEXED] = facts->indexed && facts->end.status != REC_DATA_LOSS,
        [FIELD_UNCONFIRMED] = facts->is_unconfirmed,
        [FIELD_VERIFIED_END] = facts->verified_end,
        [FIELD_END_STATUS] = facts->end.status,
        [FIELD_END_OFFSET] = facts->end.offset,
        [FIELD_END_NEXT_OFFSET] = facts->end.next_offset,
    };
    uint8_t *out = head + REC_HEADER_SIZE;
    for (size_t i = 0; i < FIELD_COUNT; i++, out += 8)
        put_le64(out, fields[i]);
    memcpy(out, facts->end.detail, strnlen(facts->end.detail, REC_DETAIL_SIZE - 1));
    rec_frame_seal(head, PAYLOAD_SIZE);
}

static bool decode_head(const uint8_t *head, const struct identity *identity, struct facts *facts)
{
    rec_record record;
    if (rec_frame_parse(head, HEAD_SIZE, 0, &record, NULL) != REC_OK || record.size != PAYLOAD_SIZE)
        return false;
    uint64_t fields[FIELD_COUNT];
    for (size_t i = 0; i < FIELD_COUNT; i++)
        fields[i] = get_le64(record.data + 8 * i);
    *facts = (struct facts){
        .stamp = {fields[FIELD_SIZE], (int64_t)fields[FIELD_MODIFIED],
                  (int64_t)fields[FIELD_CHANGED]},
        .sample = (uint32_t)fields[FIELD_SAMPLE],
        .content_id = fields[FIELD_CONTENT_ID],
        .generation = fields[FIELD_GENERATION],
        .codec = fields[FIELD_CODEC],
        .is_record_file = true,
        .indexed = fields[FIELD_INDEXED],
        .is_unconfirmed = fields[FIELD_UNCONFIRMED],
        .verified_end = fields[FIELD_VERIFIED_END],
        .damage_offset = REC_NO_OFFSET,
        .end = {.status = fields[FIELD_END_STATUS],
                .offset = fields[FIELD_END_OFFSET],
                .next_offset = fields[FIELD_END_NEXT_OFFSET]},
    };
    memcpy(facts->end.detail, record.data + sizeof fields, REC_DETAIL_SIZE - 1);
    return fields[FIELD_INODE] == identity->inode && fields[FIELD_BIRTH] == identity->birth;
}

static rec_index *read_index(int fd)
{
    struct stat about;
    if (fstat(fd, &about) != 0 || about.st_size <= HEAD_SIZE)
        return NULL;
    size_t size = (size_t)about.st_size;
    void *block = size >= SMALLEST_MAPPED ? map(fd, size, PROT_READ) : NULL;
    const rec_memory *memory = block ? &mapped_memory : &heap_memory;
    bool is_read = block || ((block = malloc(size)) && pread(fd, block, size, 0) == (ssize_t)size);
    rec_index *index = NULL;
    if (!is_read || rec_index_load(block, size, HEAD_SIZE, memory, &index, NULL) != REC_OK)
        memory->release(NULL, block, size);
    else
        rec_index_use_memory(index, &mapped_memory); /* a small one may grow large */
    return index;
}

bool saved_index_load_blocking(const struct identity *identity, struct facts *facts)
{
    MAY_BLOCK();
    struct cache_entry *entry = cache_hold(CACHE_INDEX, identity_key(identity));
    int fd = entry ? cache_open(entry, O_RDONLY) : -1;
    uint8_t head[HEAD_SIZE];
    bool is_loaded = fd >= 0 && pread(fd, head, sizeof head, 0) == sizeof head &&
                     decode_head(head, identity, facts) && (facts->index = read_index(fd));
    if (fd >= 0)
        close(fd);
    cache_release(entry);
    return is_loaded;
}

static bool write_file(int fd, const struct identity *identity, const struct facts *facts)
{
    uint8_t head[HEAD_SIZE] = {0};
    encode_head(head, identity, facts);
    rec_file *file = NULL;
    bool is_written = write(fd, head, sizeof head) == sizeof head &&
                      rec_file_from_fd(fd, &file, NULL) == REC_OK &&
                      rec_index_save(facts->index, file, NULL) == REC_OK;
    rec_file_close(file, NULL);
    return is_written;
}

bool saved_index_store_blocking(const struct identity *identity, struct facts *facts)
{
    MAY_BLOCK();
    struct cache_entry *entry = cache_hold(CACHE_INDEX, identity_key(identity));
    if (!entry)
        return false;
    /* A new file, since the old one may be mapped. Checksums make a sync unnecessary. */
    cache_delete(entry);
    int fd = cache_resize(entry, HEAD_SIZE + rec_index_saved_size(facts->index))
                 ? cache_open(entry, O_RDWR | O_APPEND | O_CREAT | O_EXCL)
                 : -1;
    rec_index *saved = fd >= 0 && write_file(fd, identity, facts) ? read_index(fd) : NULL;
    if (fd >= 0)
        close(fd);
    if (saved) {
        rec_index_free(facts->index);
        facts->index = saved;
    } else {
        cache_delete(entry);
    }
    cache_release(entry);
    return saved;
}
