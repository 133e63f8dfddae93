/*
 * record.h: librecord reads and writes TFRecord files.
 *
 * - An offset is the position of a record's length field in the uncompressed stream, as in
 *   TensorFlow.
 * - A function that can fail returns a rec_status and, when `err` is not NULL, describes the
 *   failure there. Other outputs are set only on success, unless the function says otherwise.
 * - An object is used by one thread at a time. The library has no globals, threads or logging.
 * - Functions named *_free accept NULL. Zeroed options, or NULL, select the defaults.
 */
#ifndef RECORD_H
#define RECORD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Results ---- */

/* The numbers are also the status codes of recordd's binary protocol. */
typedef enum rec_status {
    REC_OK = 0,
    REC_OUT_OF_RANGE = 1,    /* at or past the clean end */
    REC_INCOMPLETE = 2,      /* the file or its compressed stream stops short here */
    REC_BAD_OFFSET = 3,      /* not the start of a record */
    REC_DATA_LOSS = 4,       /* the stored bytes are damaged; the detail starts "Data loss" */
    REC_NOT_RECORD_FILE = 5, /* no sound first header and no known codec */
    REC_BAD_REQUEST = 6,
    REC_UNAUTHENTICATED = 7,
    REC_NOT_FOUND = 8,
    REC_FORBIDDEN = 9,
    REC_CONFLICT = 10,
    REC_STALE = 11,
    REC_TOO_LARGE = 12,
    REC_BUSY = 13, /* out of memory or descriptors for now */
    REC_NO_SPACE = 14,
    REC_IO_ERROR = 15,
    REC_OUTCOME_UNKNOWN = 16 /* a write may or may not be stored */
} rec_status;

#define REC_NO_OFFSET UINT64_MAX
#define REC_DETAIL_SIZE 512

typedef struct rec_error {
    rec_status status;
    int sys_errno;   /* the errno behind the failure, or 0 */
    uint64_t offset; /* the record concerned, or REC_NO_OFFSET */
    /* If that record's header is sound, where it ends (at most INT64_MAX); else REC_NO_OFFSET. */
    uint64_t next_offset;
    char detail[REC_DETAIL_SIZE];
} rec_error;

/* "out_of_range", "data_loss" and so on; "unknown" for a number that is no status. */
const char *rec_status_name(rec_status status);
/* The HTTP status code that recordd sends for `status`. */
unsigned rec_status_http(rec_status status);

/* Fills `err`, if not NULL, and returns `status`. */
rec_status rec_fail(rec_error *err, rec_status status, uint64_t offset, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
/* The same for a failed system call: picks the status and adds ": " and the text of `errnum`. */
rec_status rec_fail_errno(rec_error *err, int errnum, uint64_t offset, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* ---- Frames: length (8 bytes), its checksum (4), payload, its checksum (4) ---- */

#define REC_HEADER_SIZE 12
#define REC_FOOTER_SIZE 4
#define REC_FRAME_OVERHEAD (REC_HEADER_SIZE + REC_FOOTER_SIZE)
#define REC_DEFAULT_MAX_RECORD ((uint64_t)256 << 20)

/* A verified record. Its frame starts at data - REC_HEADER_SIZE. */
typedef struct rec_record {
    const uint8_t *data;
    size_t size;
    uint32_t stored_crc; /* the payload's masked checksum, as it stands in the frame */
} rec_record;

/* CRC32C of `data`, continuing from `crc`; start with 0. */
uint32_t rec_crc32c(uint32_t crc, const void *data, size_t size);
/* The form in which frames store a CRC32C. */
uint32_t rec_crc_mask(uint32_t crc);

/* Writes the header and footer around the `size` bytes at frame + REC_HEADER_SIZE. */
void rec_frame_seal(uint8_t *frame, size_t size);
/* Whether the REC_HEADER_SIZE bytes at `header` are sound; if so, sets the payload's size. */
bool rec_frame_header(const uint8_t *header, uint64_t *size);
/*
 * Verifies the frame at the start of `bytes`; `offset` only labels errors. Fails with
 * REC_OUT_OF_RANGE when `available` is 0, REC_INCOMPLETE or REC_DATA_LOSS.
 */
rec_status rec_frame_parse(const uint8_t *bytes, size_t available, uint64_t offset,
                           rec_record *record, rec_error *err);

/* ---- Files: every byte that the library reads or writes goes through a rec_io table ---- */

/* Each function returns 0 or an errno value. Those that a file does not support may be NULL. */
typedef struct rec_io {
    /* May read less than asked; reads 0 bytes only at the end of the file. */
    int (*read_at)(void *context, uint64_t file_offset, void *into, size_t size, size_t *done);
    /* Writes at the end of the file. May write less than asked. */
    int (*append)(void *context, const struct iovec *parts, int count, size_t *done);
    int (*size)(void *context, uint64_t *size);
    int (*truncate)(void *context, uint64_t size);
    /* Returns once all that was written would survive a power loss. */
    int (*sync)(void *context);
    /* Releases the context. */
    int (*close)(void *context);
    /* Overwrites, or extends the file. Only journals need it. May write less than asked. */
    int (*write_at)(void *context, uint64_t file_offset, const void *from, size_t size,
                    size_t *done);
    /* Like read_at, but from the device and not from a cache. If NULL, read_at stands in. */
    int (*read_device)(void *context, uint64_t file_offset, void *into, size_t size, size_t *done);
} rec_io;

typedef struct rec_file rec_file;

typedef enum rec_open_mode {
    REC_OPEN_READ,
    REC_OPEN_CREATE, /* a new file; REC_CONFLICT if the path exists */
    REC_OPEN_APPEND  /* an existing file, or else a new one */
} rec_open_mode;

/* A regular file. If this call creates it, its first sync also syncs the directory. */
rec_status rec_file_open(const char *path, rec_open_mode mode, rec_file **file, rec_error *err);
/* Borrows `fd`. To be written to, it must have O_APPEND. */
rec_status rec_file_from_fd(int fd, rec_file **file, rec_error *err);
/* A growable file in memory, starting as a copy of `data`. */
rec_status rec_file_memory(const void *data, size_t size, rec_file **file, rec_error *err);
/* A file of your own. `io` must outlive it. */
rec_status rec_file_new(const rec_io *io, void *context, rec_file **file, rec_error *err);
/* Reads stored bytes. `done` is less than `size` only at the end of the file. */
rec_status rec_file_read(rec_file *file, uint64_t file_offset, void *into, size_t size,
                         size_t *done, rec_error *err);
rec_status rec_file_size(rec_file *file, uint64_t *size, rec_error *err);
/* Frees `file` whatever the result. Accepts NULL. */
rec_status rec_file_close(rec_file *file, rec_error *err);

/* The same for a folder of files that belong to the library. Each returns 0 or an errno value. */
typedef struct rec_folder_io {
    /* To read; or, with `create`, to write a file that starts empty, whether or not it existed. */
    int (*open)(void *context, const char *name, bool create, rec_file **file);
    /* Replaces `to`, if that exists. */
    int (*rename)(void *context, const char *from, const char *to);
    int (*remove)(void *context, const char *name);
    /* Returns once the folder's names would survive a power loss. */
    int (*sync)(void *context);
} rec_folder_io;

typedef struct rec_folder {
    const rec_folder_io *io;
    void *context;
} rec_folder;

/* The existing directory at `path`, which must outlive the result. Any thread may use it. */
rec_folder rec_folder_at(const char *path);

/* ---- Compression, which wraps the whole file ---- */

typedef enum rec_codec {
    REC_CODEC_AUTO = 0, /* reading: told from content; writing: as the file is, or none */
    REC_CODEC_NONE = 1,
    REC_CODEC_GZIP = 2,
    REC_CODEC_ZLIB = 3,
    REC_CODEC_SNAPPY = 4 /* TensorFlow's own block framing; read only */
} rec_codec;

/* "auto", "none", "gzip", "zlib" or "snappy". */
const char *rec_codec_name(rec_codec codec);
/*
 * Tells the codec from the first bytes. Succeeds for a file with a sound first header, after any
 * decompression, and for one with no content. Otherwise fails with REC_NOT_RECORD_FILE, with
 * REC_INCOMPLETE while there is too little to tell, or with REC_DATA_LOSS for a damaged gzip
 * stream. On those two, `codec` is set to the likeliest one.
 */
rec_status rec_detect(rec_file *file, rec_codec *codec, rec_error *err);

/* ---- Reading ---- */

typedef struct rec_reader rec_reader;

typedef struct rec_reader_options {
    rec_codec codec;
    size_t buffer_size;  /* bytes to read ahead in a plain file; default none */
    uint64_t max_record; /* a larger payload is REC_TOO_LARGE; default REC_DEFAULT_MAX_RECORD */
} rec_reader_options;

typedef struct rec_counts {
    uint64_t records;
    uint64_t payload_bytes;
    uint64_t end_offset; /* payload_bytes + REC_FRAME_OVERHEAD * records */
} rec_counts;

/* Borrows `file`, and reads nothing yet. */
rec_status rec_reader_new(rec_file *file, const rec_reader_options *options, rec_reader **reader,
                          rec_error *err);
void rec_reader_free(rec_reader *reader);
/*
 * Reads and verifies the record at *offset, and moves *offset to the next one. The record is valid
 * until the next call on `reader`. A failure leaves *offset alone, and a retry looks at the file
 * again, so a growing file can be followed. Going back in a compressed file inflates it again from
 * its start. A reader cannot tell a wrong offset from damage: both are REC_DATA_LOSS.
 */
rec_status rec_reader_read(rec_reader *reader, uint64_t *offset, rec_record *record,
                           rec_error *err);
/*
 * Passes over `count` records of any size, checking only their headers. On failure too, *offset
 * follows the last whole record and *skipped tells how many there were.
 */
rec_status rec_reader_skip(rec_reader *reader, uint64_t *offset, uint64_t count, uint64_t *skipped,
                           rec_error *err);
/*
 * Counts the whole file afresh, checking only headers. Succeeds if the file ends cleanly. On
 * failure too, `counts` covers the whole records before the break.
 */
rec_status rec_reader_count(rec_reader *reader, rec_counts *counts, rec_error *err);

/* ---- Writing ---- */

typedef struct rec_writer rec_writer;

typedef struct rec_writer_options {
    rec_codec codec;
    int level; /* 1 (fast) to 9 (small); default zlib's */
} rec_writer_options;

/*
 * Borrows `file`, and writes at its end. A file with content is verified first: it must end
 * cleanly, and be plain or gzip as the options say. After a failed write, flush or sync, every
 * later call repeats that failure.
 */
rec_status rec_writer_new(rec_file *file, const rec_writer_options *options, rec_writer **writer,
                          rec_error *err);
/* Closes the writer if it is still open, with no way to report a failure. */
void rec_writer_free(rec_writer *writer);
rec_status rec_writer_write(rec_writer *writer, const void *data, size_t size, rec_error *err);
/* Writes one record whose payload is `parts` joined. */
rec_status rec_writer_writev(rec_writer *writer, const struct iovec *parts, size_t count,
                             rec_error *err);
/* The offset that the next record will have. */
uint64_t rec_writer_offset(const rec_writer *writer);
/* Makes all records so far readable by others. */
rec_status rec_writer_flush(rec_writer *writer, rec_error *err);
/* Flushes, and makes them durable. A failed sync is REC_OUTCOME_UNKNOWN. */
rec_status rec_writer_sync(rec_writer *writer, rec_error *err);
/*
 * Flushes and ends a compressed stream; the file stays open. Afterwards, only sync and close are
 * allowed, and other calls are REC_BAD_REQUEST.
 */
rec_status rec_writer_close(rec_writer *writer, rec_error *err);

/*
 * Appends `parts`, stored bytes that the caller has framed, to a file of exactly `file_size` bytes,
 * and syncs it. REC_OK: they are durable. REC_OUTCOME_UNKNOWN: the sync failed, a failed write
 * could not be undone, or someone else wrote meanwhile. Any other result: the file is as it was,
 * and REC_CONFLICT means that it has another size.
 */
rec_status rec_commit(rec_file *file, uint64_t file_size, const struct iovec *parts, size_t count,
                      rec_error *err);

/* ---- Journals: appends that are all or nothing, and exactly once, across crashes ---- */

/*
 * A journal belongs to one record file, and lives in a folder elsewhere. It notes each write before
 * the write begins, so that recovery can tell our own unfinished one from anything else. The caller
 * keeps other writers away from the first append or recovery until rec_journal_release().
 */
typedef struct rec_journal rec_journal;

#define REC_JOURNAL_SUFFIX ".journal"
#define REC_MAX_JOURNAL_NAME 128
#define REC_MAX_PRODUCER 128      /* bytes in a producer's name */
#define REC_MAX_PRODUCERS 65536   /* of one file */
#define REC_REMEMBERED_APPENDS 16 /* of each producer */
/* A producer is forgotten this long after its last append; after a day, if room is needed. */
#define REC_PRODUCER_SECONDS (7 * 86400)

typedef struct rec_journal_options {
    const char *name; /* the journal is this and REC_JOURNAL_SUFFIX; saved tails start with it */
    uint64_t boot_id; /* differs after a power loss, and not after a mere crash */
} rec_journal_options;

/* Reads the journal, if there is one. It writes nothing yet. */
rec_status rec_journal_open(rec_folder folder, const rec_journal_options *options,
                            rec_journal **journal, rec_error *err);
/* Writes nothing: without a release, this looks like a crash. */
void rec_journal_free(rec_journal *journal);
/*
 * Stores text by which to find the record file after a crash, and whether to keep the journal even
 * when it has nothing else to tell. Both are saved with the next append.
 */
rec_status rec_journal_describe(rec_journal *journal, const char *label, bool keep, rec_error *err);
const char *rec_journal_label(const rec_journal *journal);
bool rec_journal_is_kept(const rec_journal *journal);
/* True after a crash or an unknown outcome, until rec_journal_recover() succeeds. */
bool rec_journal_needs_recovery(const rec_journal *journal);

typedef struct rec_recovery {
    /* Inputs, in seconds of the wall clock. They show whether others wrote after a power loss. */
    int64_t booted_at;
    int64_t file_changed_at;

    /* Outputs, set even if a later step fails. */
    uint64_t cut_at;                          /* the file's size after the cut */
    uint64_t cut_size;                        /* 0 if nothing was cut */
    char saved_as[REC_MAX_JOURNAL_NAME + 48]; /* in the folder; empty unless cut after a crash */
} rec_recovery;

/*
 * Keeps an unfinished write if all of it is on the device. Otherwise cuts it off, if it is provably
 * ours, and leaves any other tail alone. It is safe to repeat, whenever it is interrupted.
 */
rec_status rec_journal_recover(rec_journal *journal, rec_file *file, rec_recovery *recovery,
                               rec_error *err);

typedef struct rec_append {
    const void *frames; /* verified already */
    size_t size;
    uint32_t count;
    uint64_t expect_offset; /* or REC_NO_OFFSET */
    const char *producer;   /* or NULL */
    uint64_t sequence;

    /* Outputs. */
    rec_error error; /* its status is REC_OK if the records are durable */
    uint64_t offset;
    uint64_t index;
    bool is_duplicate; /* they were stored by an earlier append */
} rec_append;

/* Appends that share a write and a sync. */
typedef struct rec_group {
    rec_append *const *appends;
    size_t count;
    int64_t now; /* in seconds of the wall clock */
    /* If not NULL, nothing is written: duplicates are answered, and all others get this error. */
    const rec_error *refusal;

    /* The file, which the caller has found whole. A write moves the three numbers on. */
    rec_codec codec; /* none or gzip */
    uint64_t file_size;
    uint64_t end_offset;
    uint64_t records;
} rec_group;

/*
 * Gives each append its result, and returns that of the write: REC_OK also if none was needed.
 * After REC_OUTCOME_UNKNOWN, see rec_journal_needs_recovery().
 */
rec_status rec_journal_append(rec_journal *journal, rec_file *file, rec_group *group,
                              rec_error *err);
/* Notes that the file's end is no longer ours. A journal with nothing to tell is removed. */
rec_status rec_journal_release(rec_journal *journal, int64_t now, rec_error *err);

/* ---- Indexes: record numbers to offsets and back, in 4 bytes per record ---- */

typedef struct rec_index rec_index;

rec_status rec_index_new(rec_index **index, rec_error *err);
/*
 * A second index with the same records, in constant time. The two share memory, yet behave as
 * separate objects: adding to one never changes the other, even from another thread. Any number of
 * threads may read or share an index that nobody adds to.
 */
rec_status rec_index_share(const rec_index *index, rec_index **copy, rec_error *err);
void rec_index_free(rec_index *index);
/* Adds the record that starts at rec_index_end(). */
rec_status rec_index_add(rec_index *index, uint64_t payload_size, uint32_t stored_crc,
                         rec_error *err);
uint64_t rec_index_count(const rec_index *index);
uint64_t rec_index_end(const rec_index *index);
/* A hash of every length and stored checksum, in order. */
uint64_t rec_index_digest(const rec_index *index);
/* The offset of record `number`, which is at most the count; the count gives the end. */
uint64_t rec_index_offset(const rec_index *index, uint64_t number);
/* Hints that rec_index_offset() will be asked for `number` soon. */
void rec_index_prefetch(const rec_index *index, uint64_t number);
/* The number of the record that holds the byte at `offset`; the count from the end on. */
uint64_t rec_index_find(const rec_index *index, uint64_t offset);

/* Memory for large indexes, such as mapped files. Any thread may call the functions. */
typedef struct rec_memory {
    /* Returns NULL to fall back on the heap. */
    void *(*allocate)(void *context, size_t size);
    void (*release)(void *context, void *block, size_t size);
    void *context;
} rec_memory;

/* From now on, this index and its copies keep over 64 KiB in `memory`, which must outlive them. */
void rec_index_use_memory(rec_index *index, const rec_memory *memory);
/* The bytes that rec_index_save() writes: a multiple of 8, about 4 per record. */
uint64_t rec_index_saved_size(const rec_index *index);
/* Appends the index to `file`, with a format version and a checksum. It does not sync. */
rec_status rec_index_save(const rec_index *index, rec_file *file, rec_error *err);
/*
 * Checks a saved index, which starts `skip` bytes into `block`, both multiples of 8, and runs to
 * its end. The result reads it in place, never writes to it, and behaves as after
 * rec_index_use_memory(). On success it owns `block`, and gives it to memory->release in the end.
 * Damage, or another version or byte order, is REC_DATA_LOSS.
 */
rec_status rec_index_load(void *block, size_t size, size_t skip, const rec_memory *memory,
                          rec_index **index, rec_error *err);
/*
 * Reads all of the index, and tells whether it still holds what was added or loaded. Mapped memory
 * can change; other functions then give wrong offsets, but stay in bounds and come to an end.
 */
bool rec_index_audit(const rec_index *index);

/* ---- Inflating: the uncompressed bytes of a compressed file, from any checkpoint on ---- */

typedef struct rec_inflater rec_inflater;

#define REC_MAX_CHECKPOINT (32768 + 64)

typedef struct rec_inflater_options {
    rec_codec codec; /* gzip, zlib or snappy */
    /* Where to start, from rec_inflater_checkpoint() on the same content; by default, at 0. */
    const void *checkpoint;
    size_t checkpoint_size;
    /* Stop wherever a checkpoint can be taken. This about halves the speed. */
    bool finds_checkpoints;
} rec_inflater_options;

/* Borrows `file`. A checkpoint that fails its own checksum, or has another version, is REC_STALE.
 */
rec_status rec_inflater_new(rec_file *file, const rec_inflater_options *options,
                            rec_inflater **inflater, rec_error *err);
void rec_inflater_free(rec_inflater *inflater);
/*
 * Gives the next piece of the stream, of up to 256 KiB and perhaps empty, valid until the next
 * call. Fails with REC_OUT_OF_RANGE at the clean end, REC_INCOMPLETE or REC_DATA_LOSS. After any
 * failure but the last, another call takes in what the file has gained.
 */
rec_status rec_inflater_next(rec_inflater *inflater, const uint8_t **bytes, size_t *size,
                             rec_error *err);
/* Where the next piece starts in the uncompressed stream. */
uint64_t rec_inflater_offset(const rec_inflater *inflater);
/* About how much of the file has been consumed. */
uint64_t rec_inflater_file_offset(const rec_inflater *inflater);
/*
 * If inflating can later resume at rec_inflater_offset(), writes how into `checkpoint`, which has
 * room for REC_MAX_CHECKPOINT bytes, and returns their number; otherwise returns 0. That is so
 * after a deflate block, a gzip member or a snappy block.
 */
size_t rec_inflater_checkpoint(rec_inflater *inflater, void *checkpoint);

/* ---- Data sets: the shards that a spec stands for ---- */

/* Whether any part of the path starts with a dot. */
bool rec_name_is_hidden(const char *path);
/* Whether it is of a kind that lies beside shards: _SUCCESS, a README, an index and the like. */
bool rec_name_is_companion(const char *path);

typedef enum rec_entry_kind {
    REC_ENTRY_MISSING,
    REC_ENTRY_FILE, /* anything that is not a folder, after following links */
    REC_ENTRY_FOLDER
} rec_entry_kind;

/* How to look at a tree of files. The empty path is its top. */
typedef struct rec_tree {
    rec_status (*kind)(void *context, const char *path, rec_entry_kind *kind, rec_error *err);
    /* Calls `add` for each entry of a folder, in any order; a broken link counts as a file. */
    rec_status (*list)(void *context, const char *path,
                       void (*add)(void *sink, const char *name, rec_entry_kind kind), void *sink,
                       rec_error *err);
    void *context;
} rec_tree;

#define REC_MAX_SHARDS (1 << 20)

typedef struct rec_shards {
    char **paths; /* in byte order */
    size_t count;
    /* Every path starts with this many bytes: the folder, and a slash, that the spec fixes. */
    size_t folder_length;
    char *missing; /* after REC_NOT_FOUND for a gap in a family: that shard's path */
} rec_shards;

/*
 * Expands a file, a folder, a glob, name@N, name@N.ext or name@*, by names alone. With a NULL
 * `tree`, it looks at the filesystem. Call rec_shards_fini() whatever the result.
 */
rec_status rec_shards_find(const char *spec, const rec_tree *tree, rec_shards *shards,
                           rec_error *err);
void rec_shards_fini(rec_shards *shards);

/* ---- Scanning: walking a file's frames in steps, in constant memory ---- */

typedef struct rec_scanner rec_scanner;

typedef struct rec_scanner_options {
    rec_codec codec;
    uint64_t offset; /* the record to start at */
    bool verify;     /* check payloads too, not only headers */
} rec_scanner_options;

/* Borrows `file`, and reads nothing yet. */
rec_status rec_scanner_new(rec_file *file, const rec_scanner_options *options,
                           rec_scanner **scanner, rec_error *err);
void rec_scanner_free(rec_scanner *scanner);
/*
 * Walks on, adding whole records to `index` unless that is NULL. Returns REC_OK when it has passed
 * `max_records` records or read about `max_bytes`, and can go on; otherwise what stopped it:
 * REC_OUT_OF_RANGE at the clean end, REC_INCOMPLETE, REC_DATA_LOSS and so on. After the first two,
 * another run takes in what the file has gained, without inflating anything twice.
 */
rec_status rec_scanner_run(rec_scanner *scanner, rec_index *index, uint64_t max_records,
                           uint64_t max_bytes, rec_error *err);
/* Where the last whole record ends. */
uint64_t rec_scanner_offset(const rec_scanner *scanner);

/* ---- Salvaging: all the damage in a file, and the sound records around it ---- */

typedef enum rec_damage_kind {
    REC_DAMAGE_BAD_PAYLOAD, /* a sound header, with a wrong or torn payload */
    REC_DAMAGE_BAD_LENGTH,  /* a damaged header, or foreign bytes */
    REC_DAMAGE_CUT_TAIL,    /* the file or its compressed stream stops short */
    REC_DAMAGE_BROKEN_STREAM
} rec_damage_kind;

/* "bad_payload", "bad_length", "cut_tail" or "broken_stream". */
const char *rec_damage_name(rec_damage_kind kind);

/* Offsets and lengths count only the bytes that could be decompressed. */
typedef struct rec_damage {
    rec_damage_kind kind;
    uint64_t offset;
    uint64_t length;
    uint64_t record; /* its number, or REC_NO_OFFSET if earlier damage hides that */
    uint64_t nested; /* sound frames within it, which are taken for part of a payload */
    const char *detail;
} rec_damage;

typedef struct rec_salvage_options {
    rec_codec codec;  /* to write; by default the input's, or none for snappy */
    bool keep_nested; /* take the sound frames within a damaged record for records */
    /* A damaged record that claims more is not believed; default REC_DEFAULT_MAX_RECORD. */
    uint64_t max_record;
    /* Gets each damaged range, in order, valid during the call. May be NULL. */
    void (*report)(void *context, const rec_damage *damage);
    /*
     * Lends an empty file to append to and read, until its next call. It takes what a compressed
     * file holds behind its first damage, if that is over 4 MiB. If NULL, memory does.
     */
    rec_status (*scratch)(void *context, rec_file **file, rec_error *err);
    void *context;
} rec_salvage_options;

typedef struct rec_salvaged {
    rec_codec codec; /* of the input */
    uint64_t records;
    uint64_t damaged_ranges;
    uint64_t damaged_bytes;
} rec_salvaged;

/*
 * Verifies all of `from`, finding its way back after damage, which is no failure. Unless `to` is
 * NULL, writes the sound records to that empty file, without a sync. Records may have any size. A
 * file with no sign of a record is REC_NOT_RECORD_FILE. `totals` is set on failure too.
 */
rec_status rec_salvage(rec_file *from, rec_file *to, const rec_salvage_options *options,
                       rec_salvaged *totals, rec_error *err);
/* Copies every record to the empty file `to`, without a sync, and fails at any damage. */
rec_status rec_convert(rec_file *from, rec_file *to, rec_codec codec, rec_counts *counts,
                       rec_error *err);

#ifdef __cplusplus
}
#endif

#endif
