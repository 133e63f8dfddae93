/* dtype.h: TensorFlow's element types. */
#ifndef DECODE_DTYPE_H
#define DECODE_DTYPE_H

enum dtype_kind {
    DTYPE_OPAQUE, /* not shown as an array */
    DTYPE_BOOL,
    DTYPE_SIGNED,
    DTYPE_UNSIGNED,
    DTYPE_FLOAT,
    DTYPE_BFLOAT,
    DTYPE_COMPLEX,
    DTYPE_STRING
};

struct dtype {
    const char *name;     /* as in Python: "float32" */
    const char *ref_name; /* "float32_ref" */
    unsigned size;        /* of an element in bytes; 0 if it varies */
    enum dtype_kind kind;
};

/* A reference type's number is this much above that of the type it refers to. */
#define DTYPE_REF 100

/* By its number in DataType, where a reference type counts as what it refers to; or NULL. */
const struct dtype *dtype_find(int number);
/* With "_ref" for a reference type. NULL if the number is unknown. */
const char *dtype_name(int number);

#endif
