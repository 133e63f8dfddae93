/* dtype.c: TensorFlow's element types. */
#include "lib/decode/dtype.h"

#include <stddef.h>

#define NAMES(name) name, name "_ref"

static const struct dtype dtypes[] = {
    [1] = {NAMES("float32"), 4, DTYPE_FLOAT},
    [2] = {NAMES("float64"), 8, DTYPE_FLOAT},
    [3] = {NAMES("int32"), 4, DTYPE_SIGNED},
    [4] = {NAMES("uint8"), 1, DTYPE_UNSIGNED},
    [5] = {NAMES("int16"), 2, DTYPE_SIGNED},
    [6] = {NAMES("int8"), 1, DTYPE_SIGNED},
    [7] = {NAMES("string"), 0, DTYPE_STRING},
    [8] = {NAMES("complex64"), 8, DTYPE_COMPLEX},
    [9] = {NAMES("int64"), 8, DTYPE_SIGNED},
    [10] = {NAMES("bool"), 1, DTYPE_BOOL},
    [11] = {NAMES("qint8"), 1, DTYPE_SIGNED},
    [12] = {NAMES("quint8"), 1, DTYPE_UNSIGNED},
    [13] = {NAMES("qint32"), 4, DTYPE_SIGNED},
    [14] = {NAMES("bfloat16"), 2, DTYPE_BFLOAT},
    [15] = {NAMES("qint16"), 2, DTYPE_SIGNED},
    [16] = {NAMES("quint16"), 2, DTYPE_UNSIGNED},
    [17] = {NAMES("uint16"), 2, DTYPE_UNSIGNED},
    [18] = {NAMES("complex128"), 16, DTYPE_COMPLEX},
    [19] = {NAMES("float16"), 2, DTYPE_FLOAT},
    [20] = {NAMES("resource"), 0, DTYPE_OPAQUE},
    [21] = {NAMES("variant"), 0, DTYPE_OPAQUE},
    [22] = {NAMES("uint32"), 4, DTYPE_UNSIGNED},
    [23] = {NAMES("uint64"), 8, DTYPE_UNSIGNED},
    [24] = {NAMES("float8_e5m2"), 1, DTYPE_OPAQUE},
    [25] = {NAMES("float8_e4m3fn"), 1, DTYPE_OPAQUE},
    [26] = {NAMES("float8_e4m3fnuz"), 1, DTYPE_OPAQUE},
    [27] = {NAMES("float8_e4m3b11fnuz"), 1, DTYPE_OPAQUE},
    [28] = {NAMES("float8_e5m2fnuz"), 1, DTYPE_OPAQUE},
    [29] = {NAMES("int4"), 1, DTYPE_OPAQUE},
    [30] = {NAMES("uint4"), 1, DTYPE_OPAQUE},
    [31] = {NAMES("int2"), 1, DTYPE_OPAQUE},
    [32] = {NAMES("uint2"), 1, DTYPE_OPAQUE},
    [33] = {NAMES("float4_e2m1fn"), 1, DTYPE_OPAQUE},
};

const struct dtype *dtype_find(int number)
{
    if (number > DTYPE_REF)
        number -= DTYPE_REF;
    return number > 0 && (size_t)number < sizeof dtypes / sizeof *dtypes ? &dtypes[number] : NULL;
}

const char *dtype_name(int number)
{
    const struct dtype *dtype = dtype_find(number);
    if (!dtype)
        return NULL;
    return number > DTYPE_REF ? dtype->ref_name : dtype->name;
}
