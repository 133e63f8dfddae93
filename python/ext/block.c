/* block.c: hands memory that was filled without the GIL to numpy, with no copy. */
#include "python/ext/ext.h"

struct block {
    PyObject base;
    void *data;
    size_t size;
};

static PyTypeObject *block_type;

static int get_buffer(PyObject *self, Py_buffer *view, int flags)
{
    static int64_t nothing;
    struct block *block = (struct block *)self;
    return PyBuffer_FillInfo(view, self, block->data ? block->data : &nothing,
                             (Py_ssize_t)block->size, 0, flags);
}

static void dealloc(PyObject *self)
{
    free(((struct block *)self)->data);
    PyObject_Free(self);
    Py_DECREF(block_type);
}

int block_init(void)
{
    static PyType_Slot slots[] = {{Py_bf_getbuffer, get_buffer}, {Py_tp_dealloc, dealloc}, {0}};
    static PyType_Spec spec = {.name = "recordd._core.Block",
                               .basicsize = sizeof(struct block),
                               .flags = Py_TPFLAGS_DISALLOW_INSTANTIATION,
                               .slots = slots};
    block_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return block_type ? 0 : -1;
}

PyObject *block_take(void *data, size_t size)
{
    struct block *block = PyObject_New(struct block, block_type);
    if (!block) {
        free(data);
        return NULL;
    }
    block->data = data;
    block->size = size;
    return &block->base;
}
