/* Other libraries' arrays: NumPy's array interface and DLPack, as far as we read their structs. */
#include "native.h"

typedef struct numpy_interface {
    int two, rank;
    char kind;
    int item_size, flags;
    Py_ssize_t *shape, *strides;
    void *data;
} numpy_interface;

/* C order, aligned, and in the host's byte order. */
#define NUMPY_PLAIN 0x301

static PyObject *ndarray, *interface_name, *dtypes[FV_U64 + 1];

bool import_numpy(void)
{
    PyObject *numpy = PyImport_ImportModule("numpy");
    ndarray = numpy ? PyObject_GetAttrString(numpy, "ndarray") : NULL;
    for (fv_dtype dtype = FV_F32; dtype <= FV_U64 && !PyErr_Occurred(); dtype++)
        if (fv_dtype_size(dtype) > 0)
            dtypes[dtype] = PyObject_CallMethod(numpy, "dtype", "s", fv_dtype_name(dtype));
    Py_XDECREF(numpy);
    return !PyErr_Occurred() && (interface_name = PyUnicode_InternFromString("__array_struct__"));
}

/* Several times faster than any of the ways that NumPy offers in Python. Yields a capsule. */
static PyObject *open_numpy(PyObject *array, const numpy_interface **out)
{
    PyObject *capsule = PyObject_GetAttr(array, interface_name);
    *out = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    return capsule;
}

METHOD(address_of)
{
    PyObject *array;
    const numpy_interface *interface = NULL;
    if (!PyArg_ParseTuple(args, "O", &array))
        return NULL;
    PyObject *capsule = open_numpy(array, &interface);
    PyObject *address = interface ? PyLong_FromVoidPtr(interface->data) : NULL;
    Py_XDECREF(capsule);
    return address;
}

/* NumPy's letter for a kind is the first of the type's name. */
static fv_dtype dtype_of(const numpy_interface *interface)
{
    for (fv_dtype dtype = FV_F32; dtype <= FV_U64; dtype++)
        if (fv_dtype_size(dtype) == (size_t)interface->item_size && interface->item_size > 0 &&
            *fv_dtype_name(dtype) == interface->kind)
            return dtype;
    return FV_DTYPE_NONE;
}

bool view_plain_array(PyObject *array, fv_tensor *out)
{
    *out = (fv_tensor){FV_DTYPE_NONE};
    if ((PyObject *)Py_TYPE(array) != ndarray)
        return false;
    const numpy_interface *interface = NULL;
    PyObject *capsule = open_numpy(array, &interface);
    if (!interface) {
        PyErr_Clear();
    } else if ((interface->flags & NUMPY_PLAIN) == NUMPY_PLAIN && interface->rank <= FV_MAX_RANK) {
        *out = (fv_tensor){dtype_of(interface), FV_MEMORY_HOST, {interface->rank}, interface->data};
        for (int axis = 0; axis < interface->rank; axis++)
            out->shape.dims[axis] = interface->shape[axis];
    }
    Py_XDECREF(capsule);
    return out->dtype != FV_DTYPE_NONE;
}

static void copy_bytes(void *to, const void *from, size_t size)
{
    /* A shorter copy is done before another thread could have taken the GIL. */
    const size_t long_copy = 1 << 20;
    PyThreadState *state = size >= long_copy ? PyEval_SaveThread() : NULL;
    if (size > 0)
        memcpy(to, from, size);
    if (state)
        PyEval_RestoreThread(state);
}

/* NumPy allocates it, and asks for huge pages for a large one, which spares most page faults. */
PyObject *copy_tensor(const fv_tensor *tensor)
{
    size_t size = fv_dtype_size(tensor->dtype);
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        size *= (size_t)tensor->shape.dims[axis];
    PyObject *array =
        PyObject_CallFunction(ndarray, "NO", make_integers(tensor->shape.dims, tensor->shape.rank),
                              dtypes[tensor->dtype]);
    const numpy_interface *interface = NULL;
    PyObject *capsule = array ? open_numpy(array, &interface) : NULL;
    if (interface)
        copy_bytes(interface->data, tensor->data, size);
    else
        Py_CLEAR(array);
    Py_XDECREF(capsule);
    return array;
}

#define DLPACK_NAME "dltensor"
#define DLPACK_CUDA 2

/* DLManagedTensor. */
typedef struct dlpack {
    char *data;
    int32_t device_type, device_index, rank;
    uint8_t type_code, bits;
    uint16_t lanes;
    int64_t *shape, *strides; /* strides count elements, and are NULL for a dense array */
    uint64_t byte_offset;
    void *owner;
    void (*deleter)(struct dlpack *self);
} dlpack;

static bool is_dense(const dlpack *array)
{
    for (int64_t axis = array->rank, dense = 1; array->strides && axis-- > 0;
         dense *= array->shape[axis])
        if (array->strides[axis] != dense)
            return false;
    return true;
}

/* The capsule is not consumed, so the array lasts as long as it does. */
METHOD(read_dlpack)
{
    PyObject *capsule;
    if (!PyArg_ParseTuple(args, "O", &capsule))
        return NULL;
    const dlpack *array = PyCapsule_GetPointer(capsule, DLPACK_NAME);
    if (!array)
        return NULL;
    return Py_BuildValue(
        "Ni(ii)NN", PyLong_FromVoidPtr(array->data + array->byte_offset), array->device_index,
        array->type_code, array->bits * array->lanes, make_integers(array->shape, array->rank),
        is_dense(array) ? Py_BuildValue("") : make_integers(array->strides, array->rank));
}

typedef struct lent_array {
    dlpack array;
    fv_shape shape;
    int64_t strides[FV_MAX_RANK];
} lent_array;

/* A consumer may call this from any thread, and after Python has ended. */
static void take_back(dlpack *array)
{
    if (Py_IsInitialized()) {
        const PyGILState_STATE gil = PyGILState_Ensure();
        Py_DecRef(array->owner);
        PyGILState_Release(gil);
    }
    free(array);
}

/* A consumer renames the capsule when it takes the array over. */
static void take_back_unless_consumed(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, DLPACK_NAME))
        take_back(PyCapsule_GetPointer(capsule, DLPACK_NAME));
}

METHOD(make_dlpack)
{
    dlpack array = {.device_type = DLPACK_CUDA, .lanes = 1, .deleter = take_back};
    fv_shape shape;
    if (!PyArg_ParseTuple(args, "OO&i(bb)O&", &array.owner, read_address, &array.data,
                          &array.device_index, &array.type_code, &array.bits, read_shape, &shape))
        return NULL;
    lent_array *made = malloc(sizeof *made);
    if (!made)
        return PyErr_NoMemory();
    *made = (lent_array){array, shape};
    made->array.rank = shape.rank;
    made->array.shape = made->shape.dims;
    made->array.strides = made->strides;
    for (int64_t axis = shape.rank, stride = 1; axis-- > 0; stride *= shape.dims[axis])
        made->strides[axis] = stride;

    Py_IncRef(array.owner);
    PyObject *capsule = PyCapsule_New(made, DLPACK_NAME, take_back_unless_consumed);
    if (!capsule)
        take_back(&made->array);
    return capsule;
}

PyMethodDef array_methods[] = {
    {METHOD_ROW(address_of)},
    {METHOD_ROW(read_dlpack)},
    {METHOD_ROW(make_dlpack)},
    {0},
};
