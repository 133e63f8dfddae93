/* fuzz_decode.c: decodes the input as each type, in both formats. */
#include "tests/fuzz/fuzz.h"

#include "lib/record_decode.h"
#include "lib/utf8.h"

#include <cJSON.h>

/* An empty tensor takes two bytes on the wire, and some 300 in memory. */
#define MEMORY_PER_BYTE 200
#define FIXED_MEMORY (256 << 10)

static rec_status collect(void *context, const void *bytes, size_t size, rec_error *err)
{
    (void)err;
    buffer_add(context, bytes, size);
    return REC_OK;
}

static rec_status take_memory(void *context, size_t size, rec_error *err)
{
    (void)err;
    size_t *left = context;
    REQUIRE(size <= *left);
    *left -= size;
    return REC_OK;
}

static void give_memory(void *context, size_t size)
{
    *(size_t *)context += size;
}

static void check_harmless(const struct byte_buffer *output)
{
    REQUIRE(output->size > 0 && output->data[output->size - 1] == '\n');
    for (size_t at = 0; at < output->size;) {
        uint32_t point;
        size_t length = utf8_next(output->data + at, output->size - at, &point);
        REQUIRE(length > 0 && (point == '\n' || !utf8_is_control(point)));
        at += length;
    }
}

static rec_status decode(const uint8_t *data, size_t size, rec_decode_options options,
                         struct byte_buffer *output)
{
    size_t allowed = FIXED_MEMORY + MEMORY_PER_BYTE * size;
    size_t left = allowed;
    rec_budget budget = {take_memory, give_memory, &left};
    options.budget = &budget;
    output->size = 0;
    rec_error err = {0};
    rec_status status = rec_decode(data, size, 1, &options, (rec_sink){collect, output}, &err);
    REQUIRE(left == allowed);
    if (status == REC_OK)
        check_harmless(output);
    else
        REQUIRE((status == REC_BAD_REQUEST || status == REC_TOO_LARGE) && err.status == status &&
                err.offset == 1);
    return status;
}

static rec_type type_in(const struct byte_buffer *line)
{
    REQUIRE(memchr(line->data, '\n', line->size - 1) == NULL);
    const char *end;
    cJSON *record = cJSON_ParseWithLengthOpts((const char *)line->data, line->size, &end, false);
    REQUIRE(record && *end == '\n' && cJSON_HasObjectItem(record, "value"));
    rec_type type;
    REQUIRE(rec_type_parse(cJSON_GetStringValue(cJSON_GetObjectItem(record, "type")), &type));
    cJSON_Delete(record);
    return type;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {NULL, "tfevents", "tfdbg_events"};
    struct byte_buffer guessed = {0};
    struct byte_buffer output = {0};
    rec_decode_options options = {.file_name = names[size % 3]};
    rec_status status = decode(data, size, options, &guessed);
    REQUIRE(status != REC_BAD_REQUEST);
    rec_type guess = status == REC_OK ? type_in(&guessed) : REC_TYPE_GUESS;

    for (options.type = REC_TYPE_EXAMPLE; options.type <= REC_TYPE_BYTES; options.type++) {
        options.format = REC_FORMAT_JSON;
        if (decode(data, size, options, &output) != REC_OK) {
            REQUIRE(options.type != guess && options.type != REC_TYPE_BYTES);
            continue;
        }
        REQUIRE(type_in(&output) == options.type);
        if (options.type == guess)
            REQUIRE(output.size == guessed.size &&
                    same_bytes(output.data, guessed.data, output.size));
        options.format = REC_FORMAT_TEXT;
        decode(data, size, options, &output);
    }
    byte_buffer_fini(&guessed);
    byte_buffer_fini(&output);
    return 0;
}
