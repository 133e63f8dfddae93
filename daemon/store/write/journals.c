#include "daemon/store/write/journals.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "daemon/base/pool.h"
#include "daemon/base/private_folder.h"
#include "daemon/store/names.h"

static struct {
    struct private_folder folder;
    uint64_t boot_id;

} journals;

/* Where it is hidden, every start looks like the same boot, and so fewer tails count as ours. */
static uint64_t read_boot_id(void)
{
    char text[64] = "";
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, sizeof text);
    if (fd >= 0)
        close(fd);
    uint64_t hash = 0;
    for (ssize_t i = 0; i < size; i++)
        hash = hash_mix(hash, (unsigned char)text[i]);
    return hash;
}

rec_status journals_init(const char *given, rec_error *err)
{
    journals.boot_id = read_boot_id();
    return private_folder_open(&journals.folder, FOLDER_STATE, given, root_path(), err);
}

void journals_fini(void)
{
    private_folder_close(&journals.folder);
}

const char *journals_path(void)
{
    return journals.folder.path;
}

struct journal_name journal_name_of(const struct shard *shard)
{
    /* Clones of a volume share inodes and births. Unlike a device number, this outlasts a reboot.
     */
    const struct identity *identity = &shard->identity;
    struct statvfs volume = {0};
    if (identity->device != root_device())
        fstatvfs(shard->fd, &volume);
    struct journal_name name;
    snprintf(name.text, sizeof name.text, "%" PRIu64 "-%016" PRIx64, identity->inode,
             identity->birth ^ volume.f_fsid);
    return name;
}

rec_status journal_open_blocking(const char *name, rec_journal **journal, rec_error *err)
{
    MAY_BLOCK();
    /* Someone may have deleted it. */
    int error =
        access(journals.folder.path, F_OK) ? private_folder_create(journals.folder.path) : 0;
    if (error)
        return rec_fail(err, error == ENOSPC ? REC_NO_SPACE : REC_IO_ERROR, REC_NO_OFFSET,
                        "cannot create the state directory again: %s", strerror(error));
    rec_journal_options options = {.name = name, .boot_id = journals.boot_id};
    return rec_journal_open(rec_folder_at(journals.folder.path), &options, journal, err);
}

void journal_delete_blocking(const char *name)
{
    MAY_BLOCK();
    char *path = must_format("%s/%s" REC_JOURNAL_SUFFIX, journals.folder.path, name);
    unlink(path);
    free(path);
}

void journals_visit_blocking(void (*visit)(const char *name, int64_t age_s))
{
    MAY_BLOCK();
    DIR *entries = opendir(journals.folder.path);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        struct stat about;
        if (!name_has_suffix(entry->d_name, REC_JOURNAL_SUFFIX) ||
            fstatat(dirfd(entries), entry->d_name, &about, 0) != 0)
            continue;
        char *name = must_strdup(entry->d_name);
        *strrchr(name, '.') = '\0';
        visit(name, time(NULL) - about.st_mtime);
        free(name);
    }
    closedir(entries);
}
