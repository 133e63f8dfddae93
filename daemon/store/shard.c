#include "daemon/store/shard.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "daemon/base/pool.h"
#include "daemon/store/saving.h"

/* An unused shard costs a KiB, and a mapping of its index. */
#define MAX_UNUSED 4096

static struct {
    pthread_mutex_t lock; /* guards the rest; before any shard's lock */
    struct table by_identity;
    struct list recent; /* the least recently opened first */
    struct list unused; /* the longest unused first */
    size_t unused_count;
} registry = {.lock = PTHREAD_MUTEX_INITIALIZER,
              .recent = {&registry.recent, &registry.recent},
              .unused = {&registry.unused, &registry.unused}};

uint64_t identity_key(const struct identity *identity)
{
    /* Device numbers can change across reboots, but clones of a volume differ in nothing else. */
    uint64_t device = identity->device == root_device() ? 0 : identity->device;
    return hash_mix(hash_mix(hash_mix(0, identity->inode), identity->birth), device);
}

static uint32_t filesystem_of(int fd)
{
    struct statfs about;
    return fstatfs(fd, &about) == 0 ? (uint32_t)about.f_type : 0;
}

/* Unknown filesystems count as remote: that costs speed, where the opposite could stall a loop. */
static bool is_remote(uint32_t filesystem)
{
    enum {
        ZFS_MAGIC = 0x2fc12fc1,
        BCACHEFS_MAGIC = (int)0xca451a4e
    };
    static const uint32_t local[] = {
        EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,         BTRFS_SUPER_MAGIC,
        F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC,   TMPFS_MAGIC,
        RAMFS_MAGIC,      SQUASHFS_MAGIC,          EROFS_SUPER_MAGIC_V1,
        ZFS_MAGIC,        (uint32_t)BCACHEFS_MAGIC};

    for (size_t i = 0; i < COUNT_OF(local); i++) {
        if (filesystem == local[i])
            return false;
    }
    return true;
}

static struct shard *shard_new(struct identity identity)
{
    struct shard *shard = must_zalloc(sizeof *shard);
    shard->identity = identity;
    shard->is_remote = is_remote((uint32_t)identity.filesystem);
    shard->fd = -1;
    pthread_mutex_init(&shard->examining, NULL);
    pthread_mutex_init(&shard->committing, NULL);
    pthread_mutex_init(&shard->lock, NULL);
    pthread_mutex_init(&shard->saving, NULL);
    list_init(&shard->recent);
    list_init(&shard->unused);
    list_init(&shard->index_waiters);
    table_insert(&registry.by_identity, &shard->node, &shard->identity, sizeof identity);
    return shard;
}

static void shard_free(struct shard *shard)
{
    INVARIANT(shard->refs == 0);
    table_remove(&registry.by_identity, &shard->node);
    list_remove(&shard->recent);
    list_remove(&shard->unused);
    facts_fini(&shard->facts);
    rec_index_free(shard->trusted_index);
    rec_journal_free(shard->journal);
    free(shard->name);
    free(shard);
}

/* Called with the registry's lock held. Takes *fd, and sets it to -1, if the shard is closed. */
static void add_opener(struct shard *shard, int *fd)
{
    if (shard->openers++ == 0) {
        shard->fd = *fd;
        *fd = -1;
    }
}

static rec_status identify(const char *name, enum purpose purpose, int *fd,
                           struct identity *identity, rec_error *err)
{
    rec_status status = root_open_blocking(name, purpose, fd, err);
    if (status != REC_OK)
        return status;
    struct statx about;
    if (statx(*fd, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &about) != 0) {
        status = rec_fail_errno(err, errno, REC_NO_OFFSET, "cannot examine the file");
        close(*fd);
        return status;
    }
    *identity = (struct identity){.device = makedev(about.stx_dev_major, about.stx_dev_minor),
                                  .inode = about.stx_ino};
    identity->filesystem = filesystem_of(*fd);
    /* On overlayfs, the first write copies the file, which keeps its inode number but not its
     * birth. */
    if (about.stx_mask & STATX_BTIME && identity->filesystem != OVERLAYFS_SUPER_MAGIC)
        identity->birth = hash_mix((uint64_t)about.stx_btime.tv_sec, about.stx_btime.tv_nsec);
    return REC_OK;
}

rec_status shard_open_blocking(const char *name, enum purpose purpose, struct shard **shard,
                               rec_error *err)
{
    int fd = -1;
    struct identity identity;
    rec_status status = identify(name, purpose, &fd, &identity, err);
    if (status != REC_OK)
        return status;

    pthread_mutex_lock(&registry.lock);
    struct table_node *node = table_find(&registry.by_identity, &identity, sizeof identity);

    struct shard *opened = node ? CONTAINER_OF(node, struct shard, node) : shard_new(identity);
    list_remove(&opened->recent);
    list_append(&registry.recent, &opened->recent);
    registry.unused_count -= !list_empty(&opened->unused);
    list_remove(&opened->unused);
    opened->refs++;
    add_opener(opened, &fd);
    free(opened->name);
    opened->name = must_strdup(name);
    pthread_mutex_unlock(&registry.lock);
    if (fd >= 0)
        close(fd);
    *shard = opened;
    return REC_OK;
}

rec_status shard_reopen_blocking(struct shard *shard, const char *by, rec_error *err)
{
    MAY_BLOCK();
    pthread_mutex_lock(&registry.lock);
    char *name = shard->openers ? NULL : must_strdup(by ? by : shard->name);
    shard->openers += !name;
    pthread_mutex_unlock(&registry.lock);
    if (!name)
        return REC_OK;

    int fd = -1;
    struct identity identity;
    rec_status status = identify(name, FOR_READING, &fd, &identity, err);
    free(name);
    if (status == REC_BUSY || status == REC_IO_ERROR)
        return status;
    if (status != REC_OK)
        fd = -1;
    if (status == REC_OK && !memcmp(&identity, &shard->identity, sizeof identity)) {
        pthread_mutex_lock(&registry.lock);
        add_opener(shard, &fd);
        pthread_mutex_unlock(&registry.lock);
    } else {
        status = rec_fail(err, REC_STALE, REC_NO_OFFSET, "the file was replaced meanwhile; retry");
    }
    if (fd >= 0)
        close(fd);
    return status;
}

bool shard_has_name_blocking(const struct shard *shard, const char *name, struct stat *about)
{
    return root_stat_blocking(name, about) && about->st_dev == shard->identity.device &&
           about->st_ino == shard->identity.inode;
}

void shard_close_blocking(struct shard *shard)
{
    MAY_BLOCK();
    int fd = -1;
    struct mapping *mapping = NULL;
    pthread_mutex_lock(&registry.lock);
    if (--shard->openers == 0) {
        fd = shard->fd;
        mapping = shard->mapping;
        shard->fd = -1;
        shard->mapping = NULL;
    }
    pthread_mutex_unlock(&registry.lock);
    mapping_unref(mapping);
    if (fd >= 0)
        close(fd);
}

void shard_ref(struct shard *shard)
{
    pthread_mutex_lock(&registry.lock);
    INVARIANT(shard->refs > 0);
    shard->refs++;
    pthread_mutex_unlock(&registry.lock);
}

/* Called with the registry's lock held. */
static void retire(struct shard *shard)
{
    INVARIANT(shard->openers == 0);
    scan_fini(&shard->indexing);
    scan_fini(&shard->verifying);
    shard->warmth.hits = 0;
    /* Only its journal knows that an unsettled write was never acknowledged. */
    if (shard->journal)
        return;
    list_append(&registry.unused, &shard->unused);
    if (registry.unused_count < MAX_UNUSED)
        registry.unused_count++;
    else
        shard_free(CONTAINER_OF(list_shift(&registry.unused), struct shard, unused));
}

void shard_unref_blocking(struct shard *shard)
{
    MAY_BLOCK();
    pthread_mutex_lock(&registry.lock);
    if (shard->refs == 1 && shard->serial) {
        pthread_mutex_unlock(&registry.lock);
        struct facts facts;
        shard_copy_facts(shard, &facts);
        saving_consider_blocking(shard, &facts, true);
        facts_fini(&facts);
        pthread_mutex_lock(&registry.lock);
    }
    if (--shard->refs == 0)
        retire(shard);
    pthread_mutex_unlock(&registry.lock);
}

void shard_copy_facts(struct shard *shard, struct facts *copy)
{
    pthread_mutex_lock(&shard->lock);
    facts_copy(copy, &shard->facts);
    pthread_mutex_unlock(&shard->lock);
}

void shard_publish(struct shard *shard)
{
    shard->content_id = shard->facts.content_id;
    shard->serial = ++shard->facts.serial;
}

struct mapping *shard_map_blocking(struct shard *shard, uint64_t size)
{
    MAY_BLOCK();
    pthread_mutex_lock(&shard->lock);
    struct mapping *mapping = mapping_ref(shard->mapping);
    pthread_mutex_unlock(&shard->lock);
    if (shard->is_remote || (mapping && mapping->size >= size))
        return mapping;
    mapping_unref(mapping);

    mapping = mapping_new(shard->fd, size);
    pthread_mutex_lock(&shard->lock);
    struct mapping *replaced = shard->mapping;
    shard->mapping = mapping_ref(mapping);
    pthread_mutex_unlock(&shard->lock);
    mapping_unref(replaced);
    return mapping;
}

void shard_forget_mapping(struct shard *shard)
{
    if (shard->identity.filesystem != OVERLAYFS_SUPER_MAGIC)
        return;
    pthread_mutex_lock(&shard->lock);
    struct mapping *mapping = shard->mapping;
    shard->mapping = NULL;
    pthread_mutex_unlock(&shard->lock);
    mapping_unref(mapping);
}

void shard_note_payload(struct shard *shard, uint64_t content_id, uint64_t offset, bool is_damaged)
{
    struct facts *facts = &shard->facts;
    pthread_mutex_lock(&shard->lock);
    if (facts->content_id == content_id &&
        (is_damaged ? offset < facts->damage_offset : offset == facts->damage_offset)) {
        facts->damage_offset = is_damaged ? offset : REC_NO_OFFSET;
        facts->verified_end = min_u64(facts->verified_end, offset);
        shard_publish(shard);
    }
    pthread_mutex_unlock(&shard->lock);
}

void shard_add_usage(struct shard *shard, const struct usage *usage)
{
    pthread_mutex_lock(&shard->lock);
    shard->usage.reads += usage->reads;
    shard->usage.records_read += usage->records_read;
    shard->usage.bytes_read += usage->bytes_read;
    shard->usage.appends += usage->appends;
    shard->usage.records_appended += usage->records_appended;
    pthread_mutex_unlock(&shard->lock);
}

void shards_visit(size_t limit, void (*visit)(const struct shard *, void *), void *context)
{
    pthread_mutex_lock(&registry.lock);
    for (struct list *node = registry.recent.prev; node != &registry.recent && limit > 0;
         node = node->prev, limit--) {
        struct shard *shard = CONTAINER_OF(node, struct shard, recent);
        pthread_mutex_lock(&shard->lock);
        if (shard->facts.serial)
            visit(shard, context);
        pthread_mutex_unlock(&shard->lock);
    }
    pthread_mutex_unlock(&registry.lock);
}

void shards_fini(void)
{
    LIST_EACH(node, &registry.recent)
        shard_free(CONTAINER_OF(node, struct shard, recent));
}
