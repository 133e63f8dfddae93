/* calls.c: the client's operations. Each checks that the reply answers its request. */
#include "proto/client.h"

#include "bytes.h"
#include "proto/client_dataset.h"
#include "proto/exchange.h"
#include "proto/transport.h"

#include <inttypes.h>

#define MAX_READ_BYTES ((uint64_t)64 << 20)
#define MAX_BATCH_BYTES ((uint64_t)512 << 20)
#define MAX_FIELDS (2 * EXCHANGE_MAX_ERROR)

/* Connects first, since HELLO uses the request buffer too. */
static rec_status begin(struct client *client, size_t request_size, rec_error *err)
{
    rec_status status = client_connect(client, NULL, err);
    return status == REC_OK ? exchange_prepare(client, request_size, err) : status;
}

static uint64_t saturating_add(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static bool is_generation(uint64_t generation, const struct wire_file *asked)
{
    return generation != 0 && (asked->generation == 0 || generation == asked->generation);
}

static void advance(struct wire_bytes *frames, const rec_record *record)
{
    frames->data += record->size + REC_FRAME_OVERHEAD;
    frames->size -= record->size + REC_FRAME_OVERHEAD;
}

static rec_status take_verified(struct client *client, struct wire_bytes *frames, uint64_t offset,
                                rec_record *record, rec_error *err)
{
    rec_status status = rec_frame_parse(frames->data, frames->size, offset, record, NULL);
    if (status == REC_OK) {
        advance(frames, record);
        return REC_OK;
    }
    if (status != REC_DATA_LOSS)
        return exchange_bad_reply(client, "fewer records than it announced", err);
    client_disconnect(client);
    return rec_fail(err, REC_DATA_LOSS, offset,
                    "Data loss: a record from %s arrived with a wrong checksum; the stored one "
                    "may be sound, so try again",
                    client->address);
}

bool client_next_record(struct wire_bytes *frames, rec_record *record)
{
    if (frames->size == 0)
        return false;
    record->data = frames->data + REC_HEADER_SIZE;
    record->size = get_le64(frames->data);
    record->stored_crc = get_le32(record->data + record->size);
    advance(frames, record);
    return true;
}

/* ---- INFO ---- */

rec_status client_info(struct client *client, const struct wire_file *file,
                       struct wire_info_reply *info, rec_error *err)
{
    rec_status status = begin(client, wire_put_file(NULL, file), err);
    if (status != REC_OK)
        return status;
    wire_put_file(client->request.data, file);
    struct exchange exchange = {
        .op = WIRE_INFO, .max_reply = MAX_FIELDS, .deadline = transport_deadline(client->call_ms)};
    status = exchange_run(client, &exchange, err);
    if (status != REC_OK)
        return status;

    struct wire_info_reply reply;
    if (!wire_get_info_reply(exchange.reply, &reply) || reply.end_offset > INT64_MAX ||
        reply.records > reply.end_offset / REC_FRAME_OVERHEAD ||
        (reply.state != REC_OK && reply.state != REC_INCOMPLETE && reply.state != REC_DATA_LOSS))
        return exchange_bad_reply(client, "a malformed body", err);
    if (!is_generation(reply.generation, file))
        return exchange_bad_reply(client, "the wrong generation", err);
    *info = reply;
    return REC_OK;
}

/* ---- READ ---- */

static bool covers(const struct wire_span *span, size_t frame_bytes)
{
    return span->offset <= INT64_MAX && span->next_offset == span->offset + frame_bytes;
}

static bool starts_as_asked(const struct wire_span *span, const struct wire_read *request)
{
    if (request->by == WIRE_BY_OFFSET)
        return span->offset == (uint64_t)request->position;
    if (request->position < 0)
        return span->index != WIRE_NONE;
    return span->index == (uint64_t)request->position;
}

static rec_status check_read(struct client *client, uint16_t flags, const struct wire_read *request,
                             const struct wire_span *span, rec_error *err)
{
    if (!is_generation(span->generation, &request->file))
        return exchange_bad_reply(client, "the wrong generation", err);
    if (span->count == 0 || span->count > request->count)
        return exchange_bad_reply(client, "the wrong count", err);
    /* A data set's two offsets may lie in different shards. */
    bool is_file = !(flags & WIRE_FLAG_DATASET);
    if (!starts_as_asked(span, request) || (is_file && !covers(span, span->frames.size)))
        return exchange_bad_reply(client, "the wrong position", err);

    struct wire_bytes frames = span->frames;
    for (uint32_t i = 0; i < span->count; i++) {
        rec_record record;
        uint64_t offset = is_file ? span->next_offset - frames.size : REC_NO_OFFSET;
        rec_status status = take_verified(client, &frames, offset, &record, err);
        if (status != REC_OK)
            return status;
    }
    return frames.size ? exchange_bad_reply(client, "more records than it announced", err) : REC_OK;
}

static rec_status call_read(struct client *client, uint16_t flags, const struct wire_read *request,
                            struct wire_span *span, rec_error *err)
{
    rec_status status = begin(client, wire_put_read(NULL, request), err);
    if (status != REC_OK)
        return status;
    wire_put_read(client->request.data, request);
    struct exchange exchange = {
        .op = WIRE_READ,
        .flags = flags,
        .max_reply = saturating_add(MAX_FIELDS + MAX_READ_BYTES, client->limits.max_record),
        .deadline = transport_deadline(saturating_add(client->call_ms, request->wait_ms)),
    };
    status = exchange_run(client, &exchange, err);
    if (status != REC_OK)
        return status;

    struct wire_span reply;
    if (!wire_get_span(exchange.reply, &reply))
        return exchange_bad_reply(client, "a malformed body", err);
    status = check_read(client, flags, request, &reply, err);
    if (status == REC_OK)
        *span = reply;
    return status;
}

rec_status client_read(struct client *client, const struct wire_read *request,
                       struct wire_span *span, rec_error *err)
{
    return call_read(client, 0, request, span, err);
}

rec_status client_dataset_read(struct client *client, uint16_t flags,
                               const struct wire_read *request, struct wire_span *span,
                               rec_error *err)
{
    return call_read(client, flags | WIRE_FLAG_DATASET, request, span, err);
}

/* ---- BATCH ---- */

static rec_status check_items(struct client *client, const struct wire_file *files,
                              const struct wire_item *items, const struct wire_batch_reply *reply,
                              struct client_item *results, rec_error *err)
{
    struct wire_bytes frames = reply->frames;
    for (uint32_t i = 0; i < reply->item_count; i++) {
        struct wire_result result = wire_batch_result(reply, i);
        if (!exchange_is_status(result.status))
            return exchange_bad_reply(client, "an unknown status", err);
        results[i] = (struct client_item){.status = result.status, .offset = result.offset};
        if (result.status != REC_OK)
            continue;
        uint16_t file = items[i].file_number;
        if (file >= reply->file_count ||
            !is_generation(wire_batch_generation(reply, file), &files[file]))
            return exchange_bad_reply(client, "the wrong generation", err);
        if (items[i].by == WIRE_BY_OFFSET && result.offset != (uint64_t)items[i].position)
            return exchange_bad_reply(client, "the wrong position", err);
        rec_status status = take_verified(client, &frames, result.offset, &results[i].record, err);
        if (status != REC_OK)
            return status;
    }
    return frames.size ? exchange_bad_reply(client, "more records than it announced", err) : REC_OK;
}

static rec_status unpack_batch(struct client *client, const struct wire_file *files,
                               const struct wire_item *items, const struct wire_batch_reply *reply,
                               struct client_batch *batch, rec_error *err)
{
    size_t size = reply->file_count * sizeof(uint64_t) + reply->item_count * sizeof *batch->items;
    rec_status status = byte_buffer_reserve(&client->results, size, err);
    if (status != REC_OK)
        return status;
    uint64_t *generations = (void *)client->results.data;
    struct client_item *results = (void *)(generations + reply->file_count);
    status = check_items(client, files, items, reply, results, err);
    if (status != REC_OK)
        return status;

    for (uint16_t i = 0; i < reply->file_count; i++)
        generations[i] = wire_batch_generation(reply, i);
    batch->items = results;
    batch->generations = generations;
    batch->failed_count = reply->failed_count;
    if (reply->failed_count) {
        while (results->status == REC_OK)
            results++;
        exchange_server_error(client, results->status, &reply->first_error, &batch->first_error);
    }
    return REC_OK;
}

static rec_status call_batch(struct client *client, uint16_t flags, const struct wire_file *files,
                             uint16_t file_count, const struct wire_item *items,
                             uint32_t item_count, struct client_batch *batch, rec_error *err)
{
    size_t request_size = wire_put_batch(NULL, files, file_count, items, item_count);
    rec_status status = begin(client, request_size, err);
    if (status != REC_OK)
        return status;
    if (item_count > client->limits.max_items)
        return rec_fail(err, REC_TOO_LARGE, REC_NO_OFFSET,
                        "the batch has %" PRIu32 " items, and %s takes at most %" PRIu32,
                        item_count, client->address, client->limits.max_items);
    wire_put_batch(client->request.data, files, file_count, items, item_count);
    uint64_t fields = MAX_FIELDS + wire_put_batch_reply(NULL, file_count, item_count, NULL);
    struct exchange exchange = {
        .op = WIRE_BATCH,
        .flags = flags,
        .max_reply = saturating_add(fields + MAX_BATCH_BYTES, client->limits.max_record),
        .deadline = transport_deadline(client->call_ms),
    };
    status = exchange_run(client, &exchange, err);
    if (status != REC_OK)
        return status;

    struct wire_batch_reply reply;
    if (!wire_get_batch_reply(exchange.reply, &reply))
        return exchange_bad_reply(client, "a malformed body", err);
    if (reply.file_count != file_count || reply.item_count != item_count)
        return exchange_bad_reply(client, "the wrong count", err);
    return unpack_batch(client, files, items, &reply, batch, err);
}

rec_status client_batch(struct client *client, const struct wire_file *files, uint16_t file_count,
                        const struct wire_item *items, uint32_t item_count,
                        struct client_batch *batch, rec_error *err)
{
    return call_batch(client, 0, files, file_count, items, item_count, batch, err);
}

rec_status client_dataset_batch(struct client *client, uint16_t flags, const struct wire_file *sets,
                                uint16_t set_count, const struct wire_item *items,
                                uint32_t item_count, struct client_batch *batch, rec_error *err)
{
    return call_batch(client, flags | WIRE_FLAG_DATASET, sets, set_count, items, item_count, batch,
                      err);
}

/* ---- APPEND ---- */

/* Payloads are left to the server, which checks them anyway. */
static uint64_t count_frames(struct wire_bytes frames)
{
    uint64_t count = 0;
    for (; frames.size >= REC_FRAME_OVERHEAD; count++) {
        rec_record record = {.size = get_le64(frames.data)};
        if (record.size > frames.size - REC_FRAME_OVERHEAD)
            break;
        advance(&frames, &record);
    }
    return count;
}

static rec_status check_append(struct client *client, const struct wire_append *request,
                               const struct exchange *exchange, struct client_appended *appended,
                               rec_error *err)
{
    struct wire_span reply;
    if (!wire_get_span(exchange->reply, &reply) || reply.frames.size != 0 || reply.generation == 0)
        return exchange_bad_reply(client, "a malformed body", err);
    if (reply.count != count_frames(request->frames))
        return exchange_bad_reply(client, "the wrong count", err);
    /* A duplicate lies where the first request put it, whatever this one expects. */
    bool is_bound = request->expect_offset != WIRE_NONE && !exchange->is_duplicate;
    if (!covers(&reply, request->frames.size) ||
        (is_bound && reply.offset != request->expect_offset))
        return exchange_bad_reply(client, "the wrong position", err);
    *appended = (struct client_appended){reply, exchange->is_duplicate};
    return REC_OK;
}

/* The result of a request that changes a file. `doubt` says what is unknown, and what to do. */
static rec_status outcome(const struct client *client, const struct exchange *exchange,
                          rec_status status, const char *doubt, rec_error *err)
{
    /* The server ignores half a request, and the connection outlives only a sound answer. */
    if (!exchange->sent || client->fd >= 0)
        return status;
    if (err) {
        rec_error cause = *err;
        rec_fail(err, REC_OUTCOME_UNKNOWN, REC_NO_OFFSET, "%s; %s", cause.detail, doubt);
        err->sys_errno = cause.sys_errno;
    }
    return REC_OUTCOME_UNKNOWN;
}

static uint16_t append_flags(const struct client_append *request)
{
    return (request->fields.expect_offset != WIRE_NONE ? WIRE_FLAG_EXPECT_OFFSET : 0) |
           (request->fields.producer.size ? WIRE_FLAG_PRODUCER : 0) |
           (request->is_staged ? WIRE_FLAG_STAGED : 0);
}

size_t client_append_overhead(const struct client_append *request)
{
    return wire_put_append(NULL, append_flags(request), &request->fields);
}

rec_status client_append(struct client *client, const struct client_append *request,
                         struct client_appended *appended, rec_error *err)
{
    rec_status status = begin(client, client_append_overhead(request), err);
    if (status != REC_OK)
        return status;
    bool has_producer = request->fields.producer.size > 0;
    struct exchange exchange = {
        .op = WIRE_APPEND,
        .flags = append_flags(request),
        .frames = request->fields.frames,
        .max_reply = MAX_FIELDS,
        .deadline = transport_deadline(client->call_ms),
        .may_be_duplicate = has_producer,
    };
    wire_put_append(client->request.data, exchange.flags, &request->fields);
    status = exchange_run(client, &exchange, err);
    if (status == REC_OK)
        status = check_append(client, &request->fields, &exchange, appended, err);
    const char *doubt =
        has_producer
            ? "the append may or may not be stored; repeat it with the same producer and sequence"
            : "the append may or may not be stored, so look at the file before repeating it";
    return outcome(client, &exchange, status, doubt, err);
}

/* ---- PUBLISH and DISCARD ---- */

static rec_status check_publish(struct client *client, const struct wire_publish *request,
                                const struct exchange *exchange, struct client_published *published,
                                rec_error *err)
{
    struct wire_published reply;
    if (!wire_get_published(exchange->reply, &reply) || reply.end_offset > INT64_MAX ||
        reply.records > reply.end_offset / REC_FRAME_OVERHEAD)
        return exchange_bad_reply(client, "a malformed body", err);
    if (!is_generation(reply.generation, &request->file))
        return exchange_bad_reply(client, "the wrong generation", err);
    *published = (struct client_published){reply, exchange->is_duplicate};
    return REC_OK;
}

rec_status client_publish(struct client *client, const struct wire_publish *request,
                          struct client_published *published, rec_error *err)
{
    rec_status status = begin(client, wire_put_publish(NULL, request), err);
    if (status != REC_OK)
        return status;
    wire_put_publish(client->request.data, request);
    struct exchange exchange = {
        .op = WIRE_PUBLISH,
        .max_reply = MAX_FIELDS,
        .deadline = transport_deadline(client->call_ms),
        .may_be_duplicate = request->file.generation != 0,
    };
    status = exchange_run(client, &exchange, err);
    if (status == REC_OK)
        status = check_publish(client, request, &exchange, published, err);
    return outcome(client, &exchange, status,
                   "the file may or may not be published; a repeat with its generation will tell",
                   err);
}

rec_status client_discard(struct client *client, const struct wire_file *file, rec_error *err)
{
    rec_status status = begin(client, wire_put_file(NULL, file), err);
    if (status != REC_OK)
        return status;
    wire_put_file(client->request.data, file);
    struct exchange exchange = {.op = WIRE_DISCARD,
                                .deadline = transport_deadline(client->call_ms)};
    status = exchange_run(client, &exchange, err);
    return outcome(client, &exchange, status,
                   "the file may or may not be discarded; if it is, a repeat gives not_found", err);
}
