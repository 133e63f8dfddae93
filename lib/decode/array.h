/* array.h: the values of a feature or a tensor as an n-dimensional array, read in place. */
#ifndef DECODE_ARRAY_H
#define DECODE_ARRAY_H

#include "lib/decode/decimal.h"
#include "lib/decode/dtype.h"
#include "lib/decode/example.pb-c.h"
#include "lib/decode/tensor.pb-c.h"
#include "lib/record.h"

/* As in TensorFlow. */
#define ARRAY_MAX_RANK 254

struct array {
    const struct dtype *dtype;
    unsigned rank;
    uint64_t dims[ARRAY_MAX_RANK];
    uint64_t count;  /* their product, which is below 2^63 */
    uint64_t stored; /* the last of these fills the rest; with none, all are zero */
    /* The values are in one of these. */
    const uint8_t *content;            /* little-endian */
    const void *values;                /* protobuf-c's array, of items of `value_size` bytes */
    Tensorflow__Feature *const *steps; /* one for each row */
    size_t value_size;
};

/* Which member counts follows from the dtype's kind. */
union element {
    uint64_t natural; /* also a bool */
    int64_t integer;
    double parts[2]; /* a real number has only the first */
    ProtobufCBinaryData bytes;
};

/* Each returns false for what is no array, and is better shown field by field. */
bool array_of_feature(const Tensorflow__Feature *feature, struct array *array);
/* Only steps of one kind and length make an array. */
bool array_of_steps(const Tensorflow__FeatureList *list, struct array *array);
/* The field is a repeated one. */
bool array_of_field(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                    struct array *array);

bool array_suits_tensor(const Tensorflow__TensorProto *tensor);
/* Fails with REC_BAD_REQUEST if the shape is impossible, or the values do not fit it. */
rec_status array_of_tensor(const Tensorflow__TensorProto *tensor, struct array *array,
                           rec_error *err);

/* By its place in row-major order. */
union element array_element(const struct array *array, uint64_t index);
/* Of the numbers of a floating-point or complex array. A bfloat16 counts as the float32 it is. */
enum float_width array_float_width(const struct array *array);

#endif
