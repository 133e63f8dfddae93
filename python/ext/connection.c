/* connection.c: a connection's lifetime, and the GIL, signals and forks around its calls. */
#include "python/ext/connection.h"

#include <unistd.h>

/* Runs Python's signal handlers. An exception from one is left for connection_leave(). */
static bool is_interrupted(void *context)
{
    struct connection *connection = context;
    PyEval_RestoreThread(connection->thread);
    bool has_raised = PyErr_CheckSignals() != 0;
    connection->thread = PyEval_SaveThread();
    return has_raised;
}

struct client *connection_enter(struct connection *connection)
{
    pid_t pid = getpid();
    if (connection->pid != pid)
        client_disconnect(connection->client);
    connection->pid = pid;
    connection->thread = PyEval_SaveThread();
    return connection->client;
}

bool connection_leave(struct connection *connection, rec_status status)
{
    PyEval_RestoreThread(connection->thread);
    if (status == REC_OK)
        return true;
    if (PyErr_Occurred())
        return false;
    /* The client hangs up on a record that was damaged on its way. */
    if (status == REC_DATA_LOSS && !client_is_connected(connection->client))
        connection->error.sys_errno = EBADMSG;
    ext_raise(&connection->error, client_error_file(connection->client), -1);
    return false;
}

int connection_str(PyObject *object, void *str)
{
    char *text;
    if (PyBytes_AsStringAndSize(object, &text, NULL) != 0)
        return 0;
    if (PyBytes_Size(object) > UINT16_MAX) {
        rec_error err;
        rec_fail(&err, REC_BAD_REQUEST, REC_NO_OFFSET, "a name may have at most 65,535 bytes");
        ext_raise(&err, "", -1);
        return 0;
    }
    *(struct wire_str *)str = wire_str_of(text);
    return 1;
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    const char *address;
    struct client_options options = {.is_interrupted = is_interrupted};
    if (!PyArg_ParseTuple(args, "yy", &address, &options.token))
        return NULL;
    struct connection *self = options.context = PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    if (client_new(address, &options, &self->client, &self->error) == REC_OK)
        return &self->base;
    ext_raise(&self->error, "", -1);
    Py_DECREF(self);
    return NULL;
}

static void dealloc(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    client_free(((struct connection *)self)->client);
    PyObject_Free(self);
    Py_DECREF(type);
}

static PyObject *set_deadline(struct connection *self, PyObject *seconds)
{
    double ms = PyFloat_AsDouble(seconds) * 1000;
    if (PyErr_Occurred())
        return NULL;
    uint64_t limit = ms < 1 ? 1 : ms < (double)INT64_MAX ? (uint64_t)ms : INT64_MAX;
    client_set_deadlines(self->client, limit, limit);
    return Py_NewRef(Py_None);
}

static PyObject *is_connected(struct connection *self, PyObject *Py_UNUSED(args))
{
    return PyBool_FromLong(self->pid == getpid() && client_is_connected(self->client));
}

static PyObject *limits(struct connection *self, PyObject *Py_UNUSED(args))
{
    struct wire_hello_reply hello;
    if (!connection_leave(self, client_connect(connection_enter(self), &hello, &self->error)))
        return NULL;
    return Py_BuildValue("NIK", PyBool_FromLong(hello.writable), hello.max_body,
                         (unsigned long long)hello.max_record);
}

static PyMethodDef methods[] = {
    {"set_deadline", (PyCFunction)set_deadline, METH_O, NULL},
    {"is_connected", (PyCFunction)is_connected, METH_NOARGS, NULL},
    {"limits", (PyCFunction)limits, METH_NOARGS, NULL},
    {"dataset", (PyCFunction)connection_dataset, METH_VARARGS, NULL},
    {"batch", (PyCFunction)connection_batch, METH_VARARGS, NULL},
    {"read", (PyCFunction)connection_read, METH_VARARGS, NULL},
    {"info", (PyCFunction)connection_info, METH_VARARGS, NULL},
    {"files", (PyCFunction)connection_files, METH_VARARGS, NULL},
    {"progress", (PyCFunction)connection_progress, METH_NOARGS, NULL},
    {"append", (PyCFunction)connection_append, METH_VARARGS, NULL},
    {"publish", (PyCFunction)connection_publish, METH_VARARGS, NULL},
    {"discard", (PyCFunction)connection_discard, METH_VARARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, create}, {Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}};

PyType_Spec connection_spec = {
    .name = "recordd._core.Connection", .basicsize = sizeof(struct connection), .slots = slots};
