#include "daemon/store/listing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/buf.h"
#include "daemon/base/percent.h"
#include "daemon/base/pool.h"
#include "daemon/store/names.h"
#include "daemon/store/root.h"

/* What a name takes beside its bytes: a pointer in a growing array, and the allocator's header. */
#define NAME_COST 48

/* A folder being walked. Folders' paths end in a slash, so that they sort as their files do. */
struct level {
    struct level *parent;
    struct stat about;
    char **paths;
    size_t count;
    size_t next;
    uint64_t held; /* of the budget */
};

/* What we may not see is left out. What we failed to see must fail the listing. */
static rec_status unless_hidden(rec_status status)
{
    return status == REC_BUSY || status == REC_IO_ERROR ? status : REC_OK;
}

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

static bool is_wanted(const struct listing *listing, const char *path, bool is_folder)
{
    const char *prefix = listing->prefix ? listing->prefix : "";
    const char *after = listing->after ? listing->after : "";
    return (starts_with(path, prefix) || (is_folder && starts_with(prefix, path))) &&
           (strcmp(path, after) > 0 || (is_folder && starts_with(after, path)));
}

static rec_status consider_file(struct listing *listing, const char *name, rec_error *err)
{
    int fd;
    char *stored = listing->of_staged ? name_to_staged(name) : must_strdup(name);
    rec_status status = root_open_blocking(stored, FOR_READING, &fd, err);
    free(stored);
    if (status != REC_OK)
        return unless_hidden(status);
    rec_file *file = NULL;
    rec_codec codec;
    uint64_t size = 0;
    status = rec_file_from_fd(fd, &file, err);
    if (status == REC_OK)
        status = rec_file_size(file, &size, err);
    if (status == REC_OK && !listing->of_staged &&
        !(listing->with_metadata && name_is_metadata(name))) {
        bool is_marker = size == 0 && rec_name_is_companion(name);
        status = is_marker ? REC_NOT_RECORD_FILE : rec_detect(file, &codec, err);
    }
    rec_file_close(file, NULL);
    close(fd);
    if (status != REC_OK)
        return unless_hidden(status);

    listing->more = listing->count == listing->limit;
    if (listing->more)
        return REC_OK;
    status = bufs_hold(&listing->held, NAME_COST + strlen(name), err);
    if (status == REC_OK)
        listing->files[listing->count++] = (struct listed_file){must_strdup(name), size};
    return status;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static rec_status read_folder(const struct listing *listing, const char *folder, DIR *entries,
                              struct level *level, rec_error *err)
{
    size_t capacity = 0;
    const struct dirent *entry;
    while (errno = 0, (entry = readdir(entries))) {
        bool is_staged = listing->of_staged && name_is_staged(entry->d_name);
        if (entry->d_name[0] == '.' && !is_staged)
            continue;
        bool is_folder = root_is_folder_blocking(entries, entry);
        if (listing->of_staged && is_staged == is_folder)
            continue;
        char *leaf = is_staged ? name_from_staged(entry->d_name) : must_strdup(entry->d_name);
        char *path = must_format("%s%s%s", folder, leaf, is_folder ? "/" : "");
        free(leaf);
        if (!is_wanted(listing, path, is_folder)) {
            free(path);
            continue;
        }
        if (level->count == capacity) {
            capacity = capacity ? capacity * 2 : 64;
            level->paths = must_have(reallocarray(level->paths, capacity, sizeof(char *)));
        }
        level->paths[level->count++] = path;
        rec_status status = bufs_hold(&level->held, NAME_COST + strlen(path), err);
        if (status != REC_OK)
            return status;
    }
    if (errno)
        return rec_fail_errno(err, errno, REC_NO_OFFSET, "cannot list \"%s\"", folder);
    if (level->count)
        qsort(level->paths, level->count, sizeof(char *), compare_paths);
    return REC_OK;
}

static bool is_own_ancestor(const struct level *level)
{
    for (const struct level *above = level->parent; above; above = above->parent) {
        if (above->about.st_dev == level->about.st_dev &&
            above->about.st_ino == level->about.st_ino)
            return true;
    }
    return false;
}

static rec_status enter(const struct listing *listing, const char *folder, struct level **top,
                        rec_error *err)
{
    int fd;
    rec_status status = root_open_folder_blocking(folder, FOR_READING, &fd, err);
    if (status != REC_OK)
        return *top ? unless_hidden(status) : status;
    struct level *level = must_zalloc(sizeof *level);
    level->parent = *top;
    *top = level;
    DIR *entries = fstat(fd, &level->about) == 0 ? fdopendir(fd) : NULL;
    if (!entries) {
        status = rec_fail_errno(err, errno, REC_NO_OFFSET, "cannot list \"%s\"", folder);
        close(fd);
        return status;
    }
    if (!is_own_ancestor(level))
        status = read_folder(listing, folder, entries, level, err);
    closedir(entries);
    return status;
}

static struct level *leave(struct level *level)
{
    struct level *parent = level->parent;
    for (size_t i = 0; i < level->count; i++)
        free(level->paths[i]);
    free(level->paths);
    budget_give(level->held);
    free(level);
    return parent;
}

rec_status listing_fill_blocking(struct listing *listing, rec_error *err)
{
    MAY_BLOCK();
    rec_status status = bufs_hold(&listing->held, listing->limit * sizeof *listing->files, err);
    if (status != REC_OK)
        return status;
    listing->files = must_zalloc(listing->limit * sizeof *listing->files);
    const char *only = root_only_file();
    if (only)
        return is_wanted(listing, only, false) ? consider_file(listing, only, err) : REC_OK;

    struct level *top = NULL;
    size_t examined = 0;
    status = enter(listing, "", &top, err);
    while (top) {
        bool given_up = listing->max_examined && examined >= listing->max_examined;
        if (status != REC_OK || listing->more || given_up || top->next == top->count) {
            top = leave(top);
            continue;
        }
        const char *path = top->paths[top->next++];
        examined++;
        status = name_has_suffix(path, "/") ? enter(listing, path, &top, err)
                                            : consider_file(listing, path, err);
    }
    return status;
}

void listing_fini(struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->files[i].name);
    free(listing->files);
    budget_give(listing->held);
    listing->files = NULL;
    listing->count = listing->held = 0;
}

rec_status listing_only_file_blocking(char **name, rec_error *err)
{
    if (root_only_file()) {
        *name = must_strdup(root_only_file());
        return REC_OK;
    }
    struct listing listing = {.limit = 1};
    rec_status status = listing_fill_blocking(&listing, err);
    if (status == REC_OK && listing.count == 0) {
        status = rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET,
                          "no file was named, and the served directory holds no record file, as "
                          "/files shows; name one with file=NAME");
    } else if (status == REC_OK && listing.more) {
        char *example = percent_encode(listing.files[0].name);
        status = rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET,
                          "the served directory holds several record files, so name one, as in "
                          "/records?file=%s&offset=0 (/files lists them)",
                          example);
        free(example);
    } else if (status == REC_OK) {
        *name = must_strdup(listing.files[0].name);
    }
    listing_fini(&listing);
    return status;
}
