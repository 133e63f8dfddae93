#include "daemon/store/dataset/spec.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/pool.h"
#include "daemon/store/root.h"

static rec_status kind_of(void *unused, const char *path, rec_entry_kind *kind, rec_error *err)
{
    (void)unused;
    int fd = -1;
    rec_status status = root_only_file() && !*path
                            ? REC_OK
                            : root_open_folder_blocking(path, FOR_READING, &fd, err);
    if (fd >= 0)
        close(fd);
    *kind = status == REC_OK          ? REC_ENTRY_FOLDER
            : status == REC_NOT_FOUND ? REC_ENTRY_MISSING
                                      : REC_ENTRY_FILE;
    return status == REC_NOT_FOUND || status == REC_CONFLICT ? REC_OK : status;
}

static rec_status list(void *unused, const char *path,
                       void (*add)(void *sink, const char *name, rec_entry_kind kind), void *sink,
                       rec_error *err)
{
    (void)unused;
    if (root_only_file() && !*path) {
        add(sink, root_only_file(), REC_ENTRY_FILE);
        return REC_OK;
    }
    int fd;
    rec_status status = root_open_folder_blocking(path, FOR_READING, &fd, err);
    if (status != REC_OK)
        return status;
    DIR *entries = must_have(fdopendir(fd));
    for (const struct dirent *entry; errno = 0, (entry = readdir(entries));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            add(sink, entry->d_name,
                root_is_folder_blocking(entries, entry) ? REC_ENTRY_FOLDER : REC_ENTRY_FILE);
    }
    if (errno)
        status = rec_fail_errno(err, errno, REC_NO_OFFSET, "cannot list \"%s\"", path);
    closedir(entries);
    return status;
}

rec_status spec_expand_blocking(const char *spec, rec_shards *shards, rec_error *err)
{
    MAY_BLOCK();
    static const rec_tree tree = {kind_of, list, NULL};
    return rec_shards_find(spec, &tree, shards, err);
}

char *spec_folder_blocking(const char *spec)
{
    rec_shards shards = {0};
    rec_entry_kind kind = REC_ENTRY_MISSING;
    char *folder;
    if (spec_expand_blocking(spec, &shards, NULL) == REC_OK) {
        folder = must_have(strndup(shards.paths[0], shards.folder_length));
    } else if (kind_of(NULL, spec, &kind, NULL) == REC_OK && kind == REC_ENTRY_FOLDER) {
        folder = must_format("%s%s", spec, spec[strlen(spec) - 1] == '/' ? "" : "/");
    } else {
        const char *slash = memrchr(spec, '/', strcspn(spec, "*?["));
        folder = must_have(strndup(spec, slash ? (size_t)(slash + 1 - spec) : 0));
    }
    rec_shards_fini(&shards);
    return folder;
}
