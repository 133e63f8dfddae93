/* decoder.h: one interface to the compressed formats. Not installed. */
#ifndef RECORD_DECODER_H
#define RECORD_DECODER_H

#include "record.h"

/*
 * The output room of every step. ISA-L drops output that it holds back when it meets damage, so
 * with less room, or with room that varied, the caller would decide where a break shows.
 */
#define DECODER_ROOM ((size_t)256 << 10)

/* A decoder turns a file into its uncompressed stream, from the start and forwards only. */
struct decoder_type {
    /* Returns NULL when memory is short. */
    void *(*create)(rec_file *file, rec_codec codec);
    /*
     * Does a bounded amount of work, and puts *produced bytes, perhaps none, at `out`. Once all
     * sound output is delivered, fails with REC_OUT_OF_RANGE at a clean end or REC_INCOMPLETE at a
     * cut, neither of which fills `err`, or with REC_DATA_LOSS. Only that last one is final: after
     * any other failure, the next step looks at the file again.
     */
    rec_status (*step)(void *decoder, uint8_t *out, size_t *produced, rec_error *err);
    void (*destroy)(void *decoder);
};

extern const struct decoder_type decoder_inflate;
extern const struct decoder_type decoder_snappy;

/* NULL unless `codec` is a compressed format. */
const struct decoder_type *decoder_for(rec_codec codec);
/* Fails for a number that is no rec_codec. */
rec_status decoder_check_codec(rec_codec codec, rec_error *err);
rec_status decoder_fail_damaged(rec_error *err, rec_codec codec, uint64_t file_offset,
                                const char *reason);
rec_status decoder_fail_cut(rec_error *err, rec_codec codec, uint64_t offset, uint64_t next_offset);

/* Whether a file that starts with `head` could be in the snappy framing. */
bool decoder_snappy_plausible(const uint8_t *head, size_t size);

#endif
