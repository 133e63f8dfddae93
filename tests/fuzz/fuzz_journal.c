/*
 * fuzz_journal.c: reading a journal, and recovering by it.
 *
 * The recipe appends until the process dies, and may then edit the journal's entries, whose links
 * and checksums are repaired, and the record file. Whatever they hold, recovery destroys no byte,
 * comes to rest, and leaves a journal that works. If neither was edited, it also keeps all that was
 * acknowledged, and no part of a batch.
 */
#include "journal/journal.h"
#include "tests/fuzz/fuzz.h"

#include <errno.h>

#define NOW 1700000000
#define MAX_FILES 8
#define AT_LINK 1

struct node {
    char name[REC_MAX_JOURNAL_NAME + 48]; /* empty if the slot is free */
    struct byte_buffer bytes;
};

static struct node records;
static struct node folder[MAX_FILES];
static size_t bytes_until_death; /* once it is 0, nothing changes any more */

/* ---- Files in memory ---- */

static int read_at(void *context, uint64_t offset, void *into, size_t size, size_t *done)
{
    const struct byte_buffer *bytes = context;
    *done = offset < bytes->size ? smaller(size, bytes->size - offset) : 0;
    if (*done > 0)
        memcpy(into, bytes->data + offset, *done);
    return 0;
}

static int write_at(void *context, uint64_t offset, const void *from, size_t size, size_t *done)
{
    struct byte_buffer *bytes = context;
    if (bytes_until_death == 0)
        return EIO;
    *done = size;
    if (size >= bytes_until_death) {
        /* The kernel ends an interrupted write at a page. */
        size_t end = (offset + bytes_until_death) / FINGERPRINT_BLOCK * FINGERPRINT_BLOCK;
        *done = end > offset ? end - offset : 0;
    }
    bytes_until_death -= smaller(size, bytes_until_death);
    if (*done == 0)
        return size ? EIO : 0;
    if (offset + *done > bytes->size)
        buffer_resize(bytes, offset + *done);
    memcpy(bytes->data + offset, from, *done);
    return 0;
}

static int append(void *context, const struct iovec *parts, int count, size_t *done)
{
    (void)count;
    const struct byte_buffer *bytes = context;
    return write_at(context, bytes->size, parts->iov_base, parts->iov_len, done);
}

static int size_of(void *context, uint64_t *size)
{
    *size = ((const struct byte_buffer *)context)->size;
    return 0;
}

static int sync_any(void *context)
{
    (void)context;
    return bytes_until_death ? 0 : EIO;
}

static int truncate_to(void *context, uint64_t size)
{
    if (bytes_until_death)
        buffer_resize(context, size);
    return sync_any(context);
}

static const rec_io file_io = {.read_at = read_at,
                               .append = append,
                               .size = size_of,
                               .truncate = truncate_to,
                               .sync = sync_any,
                               .write_at = write_at};

static struct node *find(const char *name)
{
    for (struct node *node = folder; node < folder + MAX_FILES; node++) {
        if (strcmp(node->name, name) == 0)
            return node;
    }
    return NULL;
}

static int remove_name(void *context, const char *name)
{
    struct node *node = find(name);
    if (node && bytes_until_death) {
        node->name[0] = '\0';
        node->bytes.size = 0;
    }
    return sync_any(context);
}

static int open_name(void *context, const char *name, bool create, rec_file **file)
{
    if (create && remove_name(context, name) != 0)
        return EIO;
    struct node *node = find(create ? "" : name);
    if (!node)
        return create ? ENOSPC : ENOENT;
    snprintf(node->name, sizeof node->name, "%s", name);
    return rec_file_new(&file_io, &node->bytes, file, NULL) == REC_OK ? 0 : ENOMEM;
}

static int rename_to(void *context, const char *from, const char *to)
{
    if (remove_name(context, to) != 0)
        return EIO;
    snprintf(find(from)->name, sizeof folder->name, "%s", to);
    return 0;
}

static const rec_folder_io folder_io = {open_name, rename_to, remove_name, sync_any};

/* ---- Before the crash ---- */

/* NULL if the journal is refused. */
static rec_journal *open_journal(uint64_t boot_id)
{
    rec_journal *journal = NULL;
    rec_status status = rec_journal_open((rec_folder){&folder_io, NULL},
                                         &(rec_journal_options){"j", boot_id}, &journal, NULL);
    REQUIRE(status == REC_OK || status == REC_IO_ERROR);
    return journal;
}

static rec_status append_one(rec_journal *journal, rec_file *file, rec_codec codec,
                             rec_append *request)
{
    rec_group group = {.appends = &request, .count = 1, .now = NOW, .codec = codec};
    group.file_size = group.end_offset = records.bytes.size;
    request->expect_offset = REC_NO_OFFSET;
    rec_journal_append(journal, file, &group, NULL);
    return request->error.status;
}

static const char *const producers[] = {"", "a", "b", "a third"};

struct history {
    size_t acknowledged_size;
    size_t intended_size; /* with the last append, in a plain file */
    uint64_t sequences[4];
};

static struct history live(rec_file *file, rec_codec codec, struct recipe *recipe)
{
    struct history history = {0};
    rec_journal *journal = open_journal(1);
    REQUIRE(journal && rec_journal_describe(journal, "label", take(recipe, 1) & 1, NULL) == REC_OK);
    uint64_t lifetime = take(recipe, 2);
    bytes_until_death = lifetime ? lifetime : SIZE_MAX;
    for (uint64_t left = take(recipe, 1) % 24; left > 0 && bytes_until_death; left--) {
        uint64_t kind = take(recipe, 1);
        if (kind > 240) {
            rec_journal_release(journal, NOW, NULL);
            continue;
        }
        struct byte_buffer frames = {0};
        rec_append request = {.count = 1 + kind / 4 % 3, .sequence = history.sequences[kind % 4]};
        request.producer = kind % 4 ? producers[kind % 4] : NULL;
        for (uint32_t i = 0; i < request.count; i++)
            buffer_add_frame(&frames, NULL, take(recipe, 1) * (kind > 200 ? 40 : 1));
        request.frames = frames.data;
        request.size = frames.size;
        history.intended_size = records.bytes.size + frames.size;
        if (append_one(journal, file, codec, &request) == REC_OK) {
            history.acknowledged_size = records.bytes.size;
            history.sequences[kind % 4]++;
        } else {
            REQUIRE(bytes_until_death == 0);
        }
        byte_buffer_fini(&frames);
    }
    rec_journal_free(journal);
    bytes_until_death = SIZE_MAX;
    return history;
}

/* Keeps, drops, repeats or edits each entry, and links them up again. */
static void forge(struct byte_buffer *journal, struct recipe *recipe)
{
    struct byte_buffer forged = {0};
    uint32_t link = 0;
    rec_record entry;
    buffer_resize(journal, journal->size);
    for (size_t at = 0;
         rec_frame_parse(journal->data + at, journal->size - at, at, &entry, NULL) == REC_OK;) {
        uint64_t kind = take(recipe, 1);
        struct byte_buffer payload = {0};
        buffer_add(&payload, entry.data, entry.size);
        for (uint64_t left = kind % 4; left > 0; left--)
            buffer_damage(&payload, recipe);
        if (payload.size >= AT_LINK + sizeof link)
            put_le32(payload.data + AT_LINK, link);
        if (kind / 4 != 1) {
            buffer_add_frame(&forged, payload.data, payload.size);
            link = get_le32(forged.data + forged.size - REC_FOOTER_SIZE);
        }
        at += kind / 4 == 2 ? 0 : entry.size + REC_FRAME_OVERHEAD;
        byte_buffer_fini(&payload);
    }
    byte_buffer_fini(journal);
    *journal = forged;
}

/* ---- After it ---- */

/* What is written of a ledger reads back, and gives the same bytes again. */
static void check_round_trip(const struct ledger *ledger)
{
    struct entries first = {0};
    struct entries second = {0};
    struct ledger again = {0};
    format_whole(&first, ledger);
    REQUIRE(format_parse(first.bytes, first.size, &again, NULL) == REC_OK);
    format_whole(&second, &again);
    REQUIRE(first.size == second.size && same_bytes(first.bytes, second.bytes, first.size));
    ledger_fini(&again);
    free(first.bytes);
    free(second.bytes);
}

static void recover(rec_journal *journal, rec_file *file, rec_recovery recovery)
{
    struct byte_buffer before = buffer_of_file(file);
    uint64_t frontier = journal->ledger.frontier.end;
    REQUIRE(rec_journal_recover(journal, file, &recovery, NULL) == REC_OK);
    size_t size = records.bytes.size;
    REQUIRE(size + recovery.cut_size == before.size);
    REQUIRE(same_bytes(records.bytes.data, before.data, size));
    if (recovery.cut_size > 0) {
        const struct node *saved = find(recovery.saved_as);
        REQUIRE(size >= frontier && size == recovery.cut_at);
        REQUIRE(saved && saved->bytes.size == recovery.cut_size);
        REQUIRE(same_bytes(saved->bytes.data, before.data + size, recovery.cut_size));
    }
    byte_buffer_fini(&before);
}

static uint64_t next_sequence(const rec_journal *journal, const char *name)
{
    const struct producer *producer = producers_find(&journal->ledger.producers, name);
    return producer ? producer->next_sequence : 0;
}

static void check_history(const rec_journal *journal, rec_codec codec, struct history history)
{
    size_t size = records.bytes.size;
    bool has_more = size > history.acknowledged_size;
    REQUIRE(size >= history.acknowledged_size);
    uint64_t unacknowledged = 0;
    for (size_t i = 1; i < 4; i++) {
        REQUIRE(next_sequence(journal, producers[i]) >= history.sequences[i]);
        unacknowledged += next_sequence(journal, producers[i]) - history.sequences[i];
    }
    REQUIRE(unacknowledged <= has_more);
    if (has_more && codec == REC_CODEC_NONE)
        REQUIRE(size == history.intended_size);
}

/* An append is stored once, however often it is sent, even across another crash. */
static void check_usable(rec_journal *journal, rec_file *file, uint64_t boot_id)
{
    uint8_t frame[REC_FRAME_OVERHEAD];
    rec_frame_seal(frame, 0);
    rec_append request = {.frames = frame, .size = sizeof frame, .count = 1};
    request.producer = "one that no edit is long enough to name";
    size_t size = records.bytes.size;
    REQUIRE(append_one(journal, file, REC_CODEC_NONE, &request) == REC_OK && !request.is_duplicate);
    rec_journal *next = open_journal(boot_id);
    REQUIRE(next);
    recover(next, file, (rec_recovery){0});
    REQUIRE(append_one(next, file, REC_CODEC_NONE, &request) == REC_OK && request.is_duplicate);
    REQUIRE(request.offset == size && records.bytes.size == size + sizeof frame);
    rec_journal_free(next);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct recipe recipe = {data, size};
    uint64_t mode = take(&recipe, 1);
    rec_codec codec = mode % 8 == 7 ? REC_CODEC_GZIP : REC_CODEC_NONE;
    uint64_t boot_id = mode & 8 ? 2 : 1;
    bool edits_journal = mode & 16;
    uint64_t file_edits = mode >> 6;
    rec_recovery times = {.booted_at = NOW + 100, .file_changed_at = mode & 32 ? NOW + 200 : NOW};

    rec_file *file = NULL;
    REQUIRE(rec_file_new(&file_io, &records.bytes, &file, NULL) == REC_OK);
    struct history history = live(file, codec, &recipe);
    struct node *stored = find("j" REC_JOURNAL_SUFFIX);
    if (stored && edits_journal)
        forge(&stored->bytes, &recipe);
    for (uint64_t i = 0; i < file_edits; i++)
        buffer_damage(&records.bytes, &recipe);

    rec_journal *journal = open_journal(boot_id);
    REQUIRE(journal || edits_journal);
    if (journal) {
        check_round_trip(&journal->ledger);
        recover(journal, file, times);
        rec_journal_free(journal);
        size_t recovered_size = records.bytes.size;
        REQUIRE((journal = open_journal(boot_id)));
        recover(journal, file, times);
        REQUIRE(records.bytes.size == recovered_size);
        if (!edits_journal && !file_edits)
            check_history(journal, codec, history);
        check_usable(journal, file, boot_id);
    }
    rec_journal_free(journal);
    rec_file_close(file, NULL);
    records.bytes.size = 0;
    for (size_t i = 0; i < MAX_FILES; i++)
        remove_name(NULL, folder[i].name);
    return 0;
}
