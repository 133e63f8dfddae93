/* module.c: the module, and the way from a rec_error to an exception. */
#include "python/ext/ext.h"

#include "proto/text.h"

PyObject *ext_raise(const rec_error *err, const char *file, int64_t record)
{
    char detail[4 * REC_DETAIL_SIZE];
    text_for_terminal(detail, sizeof detail, err->detail);
    PyObject *errors = PyImport_ImportModule("recordd.errors");
    if (!errors)
        return NULL;
    PyObject *error = PyObject_CallMethod(errors, "_from_core", "sisyLL",
                                          rec_status_name(err->status), err->sys_errno, detail,
                                          file, (long long)record, (long long)err->offset);
    Py_DECREF(errors);
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

static PyMethodDef functions[] = {
    {"add_frame", ext_add_frame, METH_VARARGS, NULL},
    {"decode", ext_decode, METH_VARARGS, NULL},
    {"permute", ext_permute, METH_VARARGS, NULL},
    {0},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "recordd._core",
                                        .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    PyObject *module = block_init() == 0 ? PyModule_Create(&definition) : NULL;
    PyObject *connection = module ? PyType_FromSpec(&connection_spec) : NULL;
    if (!connection || PyModule_AddObjectRef(module, "Connection", connection) != 0)
        Py_CLEAR(module);
    Py_XDECREF(connection);
    return module;
}
