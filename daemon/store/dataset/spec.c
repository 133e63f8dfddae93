#include "daemon/store/dataset/spec.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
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

/* The first `length` bytes of the spec, as a folder that expanding would give. */
static char *tidy_folder(const char *spec, size_t length)
{
    char *folder = must_zalloc(length + 2);
    char *out = folder;
    for (size_t at = 0, part; at < length; at += part + 1) {
        part = strcspn(spec + at, "/");
        if (part > 1 || (part == 1 && spec[at] != '.'))
            out = stpcpy(mempcpy(out, spec + at, part), "/");
    }
    return folder;
}

char *spec_folder_blocking(const char *spec)
{
    rec_shards shards = {0};
    rec_entry_kind kind = REC_ENTRY_MISSING;
    char *folder;
    if (spec_expand_blocking(spec, &shards, NULL) == REC_OK) {
        folder = must_have(strndup(shards.paths[0], shards.folder_length));
    } else if (kind_of(NULL, spec, &kind, NULL) == REC_OK && kind == REC_ENTRY_FOLDER) {
        folder = tidy_folder(spec, strlen(spec));
    } else {
        const char *slash = memrchr(spec, '/', strcspn(spec, "*?["));
        folder = tidy_folder(spec, slash ? (size_t)(slash - spec) : 0);
    }
    rec_shards_fini(&shards);
    return folder;
}

/* A tree that has only these files. */
struct listed {
    char *const *paths;
    size_t count;
};

/* The first path that starts with `start`, or the end of the list. */
static char *const *first_with(const struct listed *listed, const char *start)
{
    size_t low = 0;
    for (size_t high = listed->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(listed->paths[middle], start) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    bool is_there = low < listed->count && !strncmp(listed->paths[low], start, strlen(start));
    return listed->paths + (is_there ? low : listed->count);
}

static rec_status kind_in_list(void *context, const char *path, rec_entry_kind *kind,
                               rec_error *err)
{
    (void)err;
    const struct listed *listed = context;
    char *const *end = listed->paths + listed->count;
    char *folder = tidy_folder(path, strlen(path));
    char *const *file = first_with(listed, path);
    *kind = file < end && !strcmp(*file, path) ? REC_ENTRY_FILE
            : first_with(listed, folder) < end ? REC_ENTRY_FOLDER
                                               : REC_ENTRY_MISSING;
    free(folder);
    return REC_OK;
}

static rec_status list_in_list(void *context, const char *path,
                               void (*add)(void *sink, const char *name, rec_entry_kind kind),
                               void *sink, rec_error *err)
{
    (void)err;
    const struct listed *listed = context;
    char *folder = tidy_folder(path, strlen(path));
    size_t length = strlen(folder);
    const char *before = "";
    for (char *const *at = first_with(listed, folder);
         at < listed->paths + listed->count && !strncmp(*at, folder, length);
         before = *at++ + length) {
        size_t part = strcspn(*at + length, "/");
        char *name = must_have(strndup(*at + length, part));
        if (strncmp(before, *at + length, part + 1) != 0)
            add(sink, name, (*at)[length + part] ? REC_ENTRY_FOLDER : REC_ENTRY_FILE);
        free(name);
    }
    free(folder);
    return REC_OK;
}

bool spec_selects(const char *spec, char *const *paths, size_t count)
{
    struct listed listed = {paths, count};
    rec_tree tree = {kind_in_list, list_in_list, &listed};
    rec_shards shards = {0};
    bool selects = rec_shards_find(spec, &tree, &shards, NULL) == REC_OK && shards.count == count;
    rec_shards_fini(&shards);
    return selects;
}
