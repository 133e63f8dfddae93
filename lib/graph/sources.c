/* sources.c: a dump's source files. They are read in place, since their text need not be UTF-8. */
#include "lib/graph/sources.h"

#include "lib/graph/multiline.h"
#include "lib/graph/wiring.h"
#include "lib/utf8.h"

/* In DebugEvent, and in SourceFile. */
#define SOURCE_FILE 4
#define FILE_PATH 1
#define LINES 3

/* Finds the last field of this number, if there is one. Returns false if `message` is malformed. */
static bool find_last(struct pb_span message, uint32_t number, struct pb_span *found)
{
    *found = name_of("");
    for (struct pb_field field; pb_size(message) > 0;) {
        if (!pb_next(&message, &field) || !pb_finish_group(&message, &field))
            return false;
        if (field.number == number && field.wire == PB_BYTES)
            *found = field.bytes;
    }
    return true;
}

/* These two return the size of the text, and write that unless `into` is NULL. */
static size_t put_text(struct pb_span bytes, char *into, size_t size)
{
    for (; bytes.at < bytes.end; bytes.at++) {
        if (into && *bytes.at)
            into[size] = (char)*bytes.at;
        else if (into)
            memcpy(into + size, UTF8_NUL, sizeof UTF8_NUL - 1);
        size += *bytes.at ? 1 : sizeof UTF8_NUL - 1;
    }
    return size;
}

static size_t join_lines(struct pb_span file, char *into)
{
    size_t size = 0;
    const char *joint = "";
    for (struct pb_field field; pb_next(&file, &field) && pb_finish_group(&file, &field);) {
        if (field.number == LINES && field.wire == PB_BYTES) {
            size = put_text(field.bytes, into, put_text(name_of(joint), into, size));
            joint = "\n";
        }
    }
    return size;
}

/* As in TensorBoard, a path must be absolute and outside TensorFlow. It may be from Windows. */
static bool is_wanted(const char *path)
{
    bool is_absolute =
        path[0] == '/' || path[0] == '\\' || (path[0] && !strncmp(path + 1, ":\\", 2));
    return is_absolute && !strstr(path, "/tensorflow/python/") &&
           !strstr(path, "\\tensorflow\\python\\");
}

static rec_status map_statements(FileInfo *info, size_t size, struct arena *arena, rec_error *err)
{
    size_t count = multiline_find(info->source_code, size, NULL, 0);
    struct multiline *found = arena_alloc(arena, count, sizeof *found, err);
    MultilineEntry *entries = found ? arena_alloc(arena, count, sizeof *entries, err) : NULL;
    info->multiline_statements = entries ? arena_alloc(arena, count, sizeof(void *), err) : NULL;
    if (!info->multiline_statements)
        return arena->status;
    info->n_multiline_statements = multiline_find(info->source_code, size, found, count);
    for (size_t i = 0; i < count; i++) {
        tensorflow__contrib__tensorboard__file_info__multiline_statements_entry__init(&entries[i]);
        entries[i].key = found[i].end;
        entries[i].value = found[i].start;
        info->multiline_statements[i] = &entries[i];
    }
    return REC_OK;
}

static rec_status read_source(struct pb_span payload, struct arena *arena, struct source *source,
                              rec_error *err)
{
    struct pb_span file;
    struct pb_span stored_path;
    if (!find_last(payload, SOURCE_FILE, &file) || !find_last(file, FILE_PATH, &stored_path))
        return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET,
                        "The payload is not a valid DebugEvent: it has a cut or malformed field");
    char *path = arena_alloc(arena, put_text(stored_path, NULL, 0) + 1, 1, err);
    if (!path)
        return arena->status;
    put_text(stored_path, path, 0);
    if (!is_wanted(path))
        return REC_OK;

    char *text = arena_alloc(arena, join_lines(file, NULL) + 1, 1, err);
    FileInfo *info = text ? arena_alloc(arena, 1, sizeof *info, err) : NULL;
    if (!info)
        return arena->status;
    tensorflow__contrib__tensorboard__file_info__init(info);
    info->file_path = path;
    info->source_code = text;
    *source = (struct source){info, wiring_weigh(path)};
    return map_statements(info, join_lines(file, text), arena, err);
}

rec_status sources_add(struct sources *sources, struct pb_span payload, struct arena *arena,
                       rec_error *err)
{
    /* The array doubles whenever it holds a power of two. */
    size_t count = sources->count;
    if ((count & (count - 1)) == 0) {
        struct source *items = arena_alloc(arena, count ? 2 * count : 1, sizeof *items, err);
        if (!items)
            return arena->status;
        sources->items = count ? memcpy(items, sources->items, count * sizeof *items) : items;
    }
    return read_source(payload, arena, &sources->items[sources->count++], err);
}

rec_status sources_list(const struct sources *sources, struct arena *arena, TraceInfo *info,
                        rec_error *err)
{
    info->files = arena_alloc(arena, sources->count, sizeof(void *), err);
    if (!info->files)
        return arena->status;
    for (size_t i = 0; i < sources->count; i++) {
        if (sources->items[i].info)
            info->files[info->n_files++] = sources->items[i].info;
    }
    return REC_OK;
}
