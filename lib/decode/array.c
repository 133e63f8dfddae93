/* array.c: the values of a feature or a tensor as an n-dimensional array, read in place. */
#include "lib/decode/array.h"

#include "lib/bytes.h"
#include "lib/decode/field.h"

#include <inttypes.h>
#include <math.h>

static void set_vector(struct array *array, int dtype, const void *values, size_t value_size,
                       size_t count)
{
    array->dtype = dtype_find(dtype);
    array->rank = 1;
    array->dims[0] = array->count = array->stored = count;
    array->content = NULL;
    array->values = values;
    array->steps = NULL;
    array->value_size = value_size;
}

bool array_of_field(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                    struct array *array)
{
    static const int dtypes[PROTOBUF_C_TYPE_MESSAGE + 1] = {
        [PROTOBUF_C_TYPE_INT32] = TENSORFLOW__DATA_TYPE__DT_INT32,
        [PROTOBUF_C_TYPE_INT64] = TENSORFLOW__DATA_TYPE__DT_INT64,
        [PROTOBUF_C_TYPE_UINT32] = TENSORFLOW__DATA_TYPE__DT_UINT32,
        [PROTOBUF_C_TYPE_UINT64] = TENSORFLOW__DATA_TYPE__DT_UINT64,
        [PROTOBUF_C_TYPE_FLOAT] = TENSORFLOW__DATA_TYPE__DT_FLOAT,
        [PROTOBUF_C_TYPE_DOUBLE] = TENSORFLOW__DATA_TYPE__DT_DOUBLE,
        [PROTOBUF_C_TYPE_BOOL] = TENSORFLOW__DATA_TYPE__DT_BOOL,
        [PROTOBUF_C_TYPE_BYTES] = TENSORFLOW__DATA_TYPE__DT_STRING,
    };
    size_t count = field_count(message, field);
    set_vector(array, dtypes[field->type], count > 0 ? field_value(message, field, 0) : NULL,
               field_size(field), count);
    return array->dtype != NULL;
}

/* Each kind of list has its values in its only field. */
static const ProtobufCMessage *list_of(const Tensorflow__Feature *feature)
{
    switch (feature->kind_case) {
    case TENSORFLOW__FEATURE__KIND_BYTES_LIST:
        return &feature->bytes_list->base;
    case TENSORFLOW__FEATURE__KIND_FLOAT_LIST:
        return &feature->float_list->base;
    case TENSORFLOW__FEATURE__KIND_INT64_LIST:
        return &feature->int64_list->base;
    default:
        return NULL;
    }
}

bool array_of_feature(const Tensorflow__Feature *feature, struct array *array)
{
    const ProtobufCMessage *list = list_of(feature);
    return list && array_of_field(list, list->descriptor->fields, array);
}

bool array_of_steps(const Tensorflow__FeatureList *list, struct array *array)
{
    if (list->n_feature == 0 || !array_of_feature(list->feature[0], array))
        return false;
    for (size_t i = 1; i < list->n_feature; i++) {
        const ProtobufCMessage *step = list_of(list->feature[i]);
        if (list->feature[i]->kind_case != list->feature[0]->kind_case ||
            field_count(step, step->descriptor->fields) != array->count)
            return false;
    }
    array->rank = 2;
    array->dims[0] = list->n_feature;
    array->dims[1] = array->count;
    array->count = array->stored = array->count * list->n_feature;
    array->steps = list->feature;
    return true;
}

bool array_suits_tensor(const Tensorflow__TensorProto *tensor)
{
    const struct dtype *dtype = dtype_find(tensor->dtype);
    if (!dtype || dtype->kind == DTYPE_OPAQUE)
        return false;
    if (tensor->tensor_shape && tensor->tensor_shape->unknown_rank)
        return false;
    return dtype->kind != DTYPE_STRING || tensor->tensor_content.len == 0;
}

/* The name of the field that lists a tensor's values. */
static const char *values_field(const struct dtype *dtype)
{
    switch (dtype->kind) {
    case DTYPE_BOOL:
        return "bool_val";
    case DTYPE_STRING:
        return "string_val";
    case DTYPE_COMPLEX:
        return dtype->size == 8 ? "scomplex_val" : "dcomplex_val";
    case DTYPE_SIGNED:
        return dtype->size == 8 ? "int64_val" : "int_val";
    case DTYPE_UNSIGNED:
        return dtype->size == 8 ? "uint64_val" : dtype->size == 4 ? "uint32_val" : "int_val";
    default:
        return dtype->size == 8 ? "double_val" : dtype->size == 4 ? "float_val" : "half_val";
    }
}

static rec_status set_shape(struct array *array, const Tensorflow__TensorShapeProto *shape,
                            rec_error *err)
{
    size_t rank = shape ? shape->n_dim : 0;
    if (rank > ARRAY_MAX_RANK)
        return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET,
                        "A tensor has %zu dimensions, and the most is %d", rank, ARRAY_MAX_RANK);
    array->rank = (unsigned)rank;
    int64_t count = 1;
    for (size_t i = 0; i < rank; i++) {
        int64_t size = shape->dim[i]->size;
        if (size < 0)
            return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET,
                            "A tensor's shape has a dimension of %" PRId64, size);
        if (__builtin_mul_overflow(count, size, &count))
            return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET,
                            "A tensor's shape declares 2^63 elements or more");
        array->dims[i] = (uint64_t)size;
    }
    array->count = (uint64_t)count;
    return REC_OK;
}

rec_status array_of_tensor(const Tensorflow__TensorProto *tensor, struct array *array,
                           rec_error *err)
{
    const struct dtype *dtype = dtype_find(tensor->dtype);
    const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field_by_name(
        tensor->base.descriptor, values_field(dtype));
    array_of_field(&tensor->base, field, array);
    array->dtype = dtype;
    rec_status status = set_shape(array, tensor->tensor_shape, err);
    if (status != REC_OK)
        return status;
    size_t size = tensor->tensor_content.len;
    if (size > 0) {
        array->content = tensor->tensor_content.data;
        array->stored = size / dtype->size;
        if (size % dtype->size == 0 && array->stored == array->count)
            return REC_OK;
        return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET,
                        "A tensor's shape declares %" PRIu64
                        " elements of %s, but its tensor_content has %zu bytes",
                        array->count, dtype->name, size);
    }
    uint64_t numbers = array->stored;
    unsigned parts = dtype->kind == DTYPE_COMPLEX ? 2 : 1;
    array->stored = numbers / parts;
    if (numbers % parts == 0 && array->stored <= array->count)
        return REC_OK;
    return rec_fail(err, REC_BAD_REQUEST, REC_NO_OFFSET,
                    "A tensor's shape declares %" PRIu64 " elements of %s, but its %s has %" PRIu64
                    " values",
                    array->count, dtype->name, field->name, numbers);
}

/* The bits of number `index`, of which there are `size` bytes. */
static uint64_t bits_at(const struct array *array, const void *values, uint64_t index, size_t size)
{
    uint64_t bits = 0;
    if (array->content) {
        for (size_t i = 0; i < size; i++)
            bits |= (uint64_t)array->content[index * size + i] << 8 * i;
    } else if (array->value_size == sizeof bits) {
        memcpy(&bits, (const char *)values + index * sizeof bits, sizeof bits);
    } else {
        uint32_t narrow;
        memcpy(&narrow, (const char *)values + index * sizeof narrow, sizeof narrow);
        bits = size < sizeof narrow ? narrow & ((1U << 8 * size) - 1) : narrow;
    }
    return bits;
}

static double real_of(uint64_t bits, size_t size)
{
    if (size == sizeof(double)) {
        double value;
        memcpy(&value, &bits, sizeof value);
        return value;
    }
    if (size == sizeof(float)) {
        float value;
        memcpy(&value, &(uint32_t){(uint32_t)bits}, sizeof value);
        return value;
    }
    int exponent = (int)(bits >> 10 & 0x1f);
    int fraction = (int)(bits & 0x3ff);
    double value = exponent == 0 ? ldexp(fraction, -24) : ldexp(0x400 + fraction, exponent - 25);
    if (exponent == 0x1f)
        value = fraction ? NAN : INFINITY;
    return bits & 0x8000 ? -value : value;
}

union element array_element(const struct array *array, uint64_t index)
{
    union element element = {.parts = {0, 0}};
    if (array->stored == 0)
        return element;
    if (index >= array->stored)
        index = array->stored - 1;
    const void *values = array->values;
    if (array->steps) {
        const ProtobufCMessage *list = list_of(array->steps[index / array->dims[1]]);
        values = field_value(list, list->descriptor->fields, 0);
        index %= array->dims[1];
    }
    size_t size = array->dtype->size;
    switch (array->dtype->kind) {
    case DTYPE_STRING:
        element.bytes = ((const ProtobufCBinaryData *)values)[index];
        break;
    case DTYPE_COMPLEX:
        for (unsigned part = 0; part < 2; part++)
            element.parts[part] =
                real_of(bits_at(array, values, 2 * index + part, size / 2), size / 2);
        break;
    case DTYPE_FLOAT:
        element.parts[0] = real_of(bits_at(array, values, index, size), size);
        break;
    case DTYPE_BFLOAT:
        element.parts[0] = real_of(bits_at(array, values, index, size) << 16, sizeof(float));
        break;
    case DTYPE_SIGNED: {
        uint64_t sign = UINT64_C(1) << (8 * size - 1);
        element.integer = (int64_t)((bits_at(array, values, index, size) ^ sign) - sign);
        break;
    }
    default:
        element.natural = bits_at(array, values, index, size);
    }
    return element;
}

enum float_width array_float_width(const struct array *array)
{
    size_t size = array->dtype->size / (array->dtype->kind == DTYPE_COMPLEX ? 2 : 1);
    if (size == 2 && array->dtype->kind == DTYPE_FLOAT)
        return FLOAT_16;
    return size == 8 ? FLOAT_64 : FLOAT_32;
}
