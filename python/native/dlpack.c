/* Arrays on a GPU, to and from other libraries, by DLPack. */
#include "native.h"

#define DLPACK_NAME "dltensor"
#define DLPACK_CUDA 2

/* DLManagedTensor. */
typedef struct dlpack {
    uintptr_t data;
    int32_t device_type, device_index, rank;
    uint8_t type_code, bits;
    uint16_t lanes;
    int64_t *shape, *strides; /* strides count elements, and are NULL for a dense array */
    uint64_t byte_offset;
    void *owner;
    void (*deleter)(struct dlpack *self);
} dlpack;

/* The capsule is not consumed, so the array lasts as long as it does. */
METHOD(read_dlpack)
{
    PyObject *capsule;
    if (!PyArg_ParseTuple(args, "O", &capsule))
        return NULL;
    const dlpack *array = PyCapsule_GetPointer(capsule, DLPACK_NAME);
    if (!array)
        return NULL;
    return Py_BuildValue("Ni(iii)NN", PyLong_FromUnsignedLongLong(array->data + array->byte_offset),
                         array->device_index, array->type_code, array->bits, array->lanes,
                         make_integers(array->shape, array->rank),
                         array->strides ? make_integers(array->strides, array->rank)
                                        : Py_BuildValue(""));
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
    dlpack array = {.device_type = DLPACK_CUDA, .deleter = take_back};
    fv_shape shape;
    if (!PyArg_ParseTuple(args, "Oki(bbH)O&", &array.owner, &array.data, &array.device_index,
                          &array.type_code, &array.bits, &array.lanes, read_shape, &shape))
        return NULL;
    lent_array *made = malloc(sizeof *made);
    if (!made)
        return PyErr_NoMemory();
    *made = (lent_array){array, shape};
    made->array.rank = shape.rank;
    made->array.shape = made->shape.dims;
    made->array.strides = made->strides;
    int64_t count = 1;
    for (int axis = shape.rank; axis-- > 0; count *= shape.dims[axis])
        made->strides[axis] = count;
    if (count == 0) /* as the protocol asks */
        made->array.data = 0;

    Py_IncRef(array.owner);
    PyObject *capsule = PyCapsule_New(made, DLPACK_NAME, take_back_unless_consumed);
    if (!capsule)
        take_back(&made->array);
    return capsule;
}

PyMethodDef dlpack_methods[] = {
    {METHOD_ROW(read_dlpack)},
    {METHOD_ROW(make_dlpack)},
    {0},
};
