/* Plain values between Python and C. */
#include "native.h"

void *allocate(size_t count, size_t size)
{
    void *memory = PyMem_Malloc(count * size);
    return memory ? memset(memory, 0, count * size) : PyErr_NoMemory();
}

void free_scratch(void *pointer)
{
    PyMem_Free(*(void **)pointer);
}

int read_text(PyObject *text, void *out)
{
    *(char **)out = NULL;
    return text == Py_None || PyBytes_AsStringAndSize(text, out, NULL) == 0;
}

int read_texts(PyObject *texts, void *out)
{
    text_list *list = out;
    const Py_ssize_t count = PyTuple_Size(texts);
    if (count < 0 || !(list->items = allocate((size_t)count, sizeof *list->items)))
        return false;
    list->count = (size_t)count;
    for (Py_ssize_t i = 0; i < count; i++)
        if (!read_text(PyTuple_GetItem(texts, i), &list->items[i]))
            return false;
    return true;
}

void free_texts(text_list *list)
{
    PyMem_Free((void *)list->items);
}

int read_address(PyObject *address, void *out)
{
    *(void **)out = PyLong_AsVoidPtr(address);
    return !PyErr_Occurred();
}

int read_shape(PyObject *dims, void *out)
{
    fv_shape *shape = out;
    const Py_ssize_t rank = PyTuple_Size(dims);
    if (rank > FV_MAX_RANK) {
        fv_error err = {FV_ERR_SHAPE};
        snprintf(err.message, sizeof err.message, "an array has %zd axes, and the most is %d", rank,
                 FV_MAX_RANK);
        raise_error(&err);
    }
    shape->rank = (int)rank;
    for (int axis = 0; axis < rank && !PyErr_Occurred(); axis++)
        shape->dims[axis] = PyLong_AsLongLong(PyTuple_GetItem(dims, axis));
    return !PyErr_Occurred();
}

PyObject *make_text(const char *text)
{
    text = text ? text : "";
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

PyObject *take_text(char *text)
{
    PyObject *made = PyErr_Occurred() ? NULL : make_text(text);
    fv_free(text);
    return made;
}

PyObject *take_bytes(void *bytes, size_t size)
{
    PyObject *made = PyErr_Occurred() ? NULL : PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size);
    fv_free(bytes);
    return made;
}

PyObject *with_item(PyObject *list, PyObject *item)
{
    if (!list || !item || PyList_Append(list, item) != 0)
        Py_CLEAR(list);
    Py_XDECREF(item);
    return list;
}

PyObject *make_integers(const int64_t *values, int count)
{
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *value = PyLong_FromLongLong(values[i]);
        if (!value || PyTuple_SetItem(tuple, i, value) != 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}
