/*
 * ext.h: the parts of recordd._core, whose interface is described in _core.pyi.
 *
 * It uses only the stable ABI, so that one build serves every CPython from 3.11 on.
 */
#ifndef PYTHON_EXT_H
#define PYTHON_EXT_H

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "record.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Raises the recordd.Error for `err`, and returns NULL. `record` is -1 if it is not known. */
PyObject *ext_raise(const rec_error *err, const char *file, int64_t record);

extern PyType_Spec connection_spec;

int block_init(void);
/* A writable buffer that takes over `data`, which is from malloc() or NULL, even if it fails. */
PyObject *block_take(void *data, size_t size);

PyObject *ext_add_frame(PyObject *module, PyObject *args);
PyObject *ext_decode(PyObject *module, PyObject *args);
PyObject *ext_permute(PyObject *module, PyObject *args);

#endif
