/*
 * NumPy's arrays, by the part of its C API that is the same in releases 1 and 2. It is declared
 * here, so that the build needs no NumPy. Its ways in Python take many times as long.
 */
#include "native.h"

typedef struct numpy_dtype {
    PyObject_HEAD PyObject *scalar_type;
    char kind, letter, byte_order, unused;
    int number;
} numpy_dtype;

typedef struct numpy_array {
    PyObject_HEAD void *data;
    int rank;
    Py_ssize_t *shape, *strides;
    PyObject *base;
    numpy_dtype *dtype;
    int flags;
} numpy_array;

enum {
    C_ORDER = 0x1,
    ALIGNED = 0x100,
    WRITEABLE = 0x400
};
enum {
    API_ABI_VERSION = 0,
    API_ARRAY_TYPE = 2,
    API_NEW_FROM_DESCR = 94,
    API_SET_BASE = 282
};
enum {
    NEWEST_ABI = 2,
    TYPE_NUMBERS = 24
};

static PyObject *ndarray, *dtypes[FV_U64 + 1];
static fv_dtype by_number[TYPE_NUMBERS];
/* The first takes over `dtype`, and the second `base`, even on failure. */
static PyObject *(*new_array)(PyObject *type, PyObject *dtype, int rank, const Py_ssize_t *shape,
                              const Py_ssize_t *strides, void *data, int flags, PyObject *like);
static int (*set_base)(PyObject *array, PyObject *base);

static bool find_api(PyObject *numpy)
{
    PyObject *function = PyObject_GetAttrString(numpy, "empty");
    /* The module of the compiled functions, whose name changed with release 2. */
    PyObject *core = function ? PyObject_GetAttrString(function, "__self__") : NULL;
    PyObject *capsule = core ? PyObject_GetAttrString(core, "_ARRAY_API") : NULL;
    void **api = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    Py_XDECREF(capsule);
    Py_XDECREF(core);
    Py_XDECREF(function);
    if (!api)
        return false;
    const unsigned abi = ((unsigned (*)(void))api[API_ABI_VERSION])() >> 24;
    if (abi > NEWEST_ABI)
        return PyErr_Format(PyExc_ImportError, "this Fovea needs NumPy 1 or 2, not %u", abi);
    ndarray = api[API_ARRAY_TYPE];
    new_array = (__typeof__(new_array))api[API_NEW_FROM_DESCR];
    set_base = (__typeof__(set_base))api[API_SET_BASE];
    return true;
}

static void learn_dtype(PyObject *numpy, const char *name, fv_dtype ours)
{
    PyObject *dtype = PyErr_Occurred() ? NULL : PyObject_CallMethod(numpy, "dtype", "s", name);
    if (dtype)
        by_number[((numpy_dtype *)dtype)->number] = ours;
    if (dtypes[ours])
        Py_XDECREF(dtype);
    else
        dtypes[ours] = dtype;
}

bool import_numpy(void)
{
    PyObject *numpy = PyImport_ImportModule("numpy");
    if (numpy && find_api(numpy)) {
        for (fv_dtype dtype = FV_F32; dtype <= FV_U64; dtype++)
            if (fv_dtype_size(dtype) > 0)
                learn_dtype(numpy, fv_dtype_name(dtype), dtype);
        /* Equal to int64 and uint64, but with numbers of their own. */
        learn_dtype(numpy, "longlong", FV_I64);
        learn_dtype(numpy, "ulonglong", FV_U64);
    }
    Py_XDECREF(numpy);
    return !PyErr_Occurred();
}

METHOD(address_of)
{
    numpy_array *array;
    return PyArg_ParseTuple(args, "O!", ndarray, &array) ? PyLong_FromVoidPtr(array->data) : NULL;
}

bool view_plain_array(PyObject *object, fv_tensor *out)
{
    const numpy_array *array = (numpy_array *)object;
    const char swapped = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '>' : '<';
    if ((PyObject *)Py_TYPE(object) != ndarray || (~array->flags & (C_ORDER | ALIGNED)) ||
        array->rank > FV_MAX_RANK || (unsigned)array->dtype->number >= TYPE_NUMBERS ||
        array->dtype->byte_order == swapped)
        return false;
    *out = (fv_tensor){by_number[array->dtype->number], FV_MEMORY_HOST, {array->rank}, array->data};
    for (int axis = 0; axis < array->rank; axis++)
        out->shape.dims[axis] = array->shape[axis];
    return out->dtype != FV_DTYPE_NONE;
}

/* With no `data`, NumPy allocates it. */
static PyObject *make_array(const fv_tensor *like, void *data)
{
    Py_ssize_t shape[FV_MAX_RANK];
    for (int axis = 0; axis < like->shape.rank; axis++)
        shape[axis] = like->shape.dims[axis];
    Py_INCREF(dtypes[like->dtype]);
    return new_array(ndarray, dtypes[like->dtype], like->shape.rank, shape, NULL, data,
                     data ? WRITEABLE : 0, NULL);
}

PyObject *share_tensor(const fv_tensor *tensor, PyObject *owner)
{
    PyObject *array = make_array(tensor, tensor->data);
    if (!array)
        Py_DECREF(owner);
    else if (set_base(array, owner) != 0)
        Py_CLEAR(array);
    return array;
}

PyObject *copy_tensor(const fv_tensor *tensor)
{
    size_t size = fv_dtype_size(tensor->dtype);
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        size *= (size_t)tensor->shape.dims[axis];
    PyObject *array = make_array(tensor, NULL);
    if (!array || size == 0)
        return array;
    /* A shorter copy is done before another thread could have taken the GIL. */
    const size_t long_copy = 1 << 20;
    PyThreadState *state = size >= long_copy ? PyEval_SaveThread() : NULL;
    memcpy(((numpy_array *)array)->data, tensor->data, size);
    if (state)
        PyEval_RestoreThread(state);
    return array;
}

PyMethodDef numpy_methods[] = {{METHOD_ROW(address_of)}, {0}};
