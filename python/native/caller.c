/*
 * The base of Engine and Task. It takes the usual call, on plain NumPy arrays, with no Python code
 * and few of Python's functions: a long run leaves the caches cold, and then each function costs
 * about 0.3 microseconds. All other calls go to the method `_call`.
 */
#include "native.h"

/* `_opened`, which _runner.py describes, and its first fields, which are borrowed from it. */
typedef struct callee {
    PyObject *opened; /* NULL for None */
    PyObject *context, *answer_type, *kind;
    Py_ssize_t output_count;
} callee;

typedef struct caller {
    PyObject_HEAD callee callee;
} caller;

static callee *callee_of(PyObject *self)
{
    return &((caller *)self)->callee;
}

static struct {
    PyObject *call, *handle, *kind, *image;
} attribute;
static newfunc new_tuple;

/* These two yield NULL with no exception to decline. */

static PyObject *call_engine(const callee *self, PyObject *args)
{
    PyObject *arrays = run_arrays(self->context, args, self->output_count);
    PyObject *packed = arrays ? PyTuple_New(1) : NULL, *outputs = NULL;
    if (!packed)
        Py_XDECREF(arrays);
    else if (PyTuple_SetItem(packed, 0, arrays) == 0)
        outputs = new_tuple((PyTypeObject *)self->answer_type, packed, NULL);
    Py_XDECREF(packed);
    return outputs;
}

static PyObject *call_task(const callee *self, PyObject *args)
{
    PyObject *array = Py_SIZE(args) == 1 ? PyTuple_GetItem(args, 0) : Py_None;
    fv_tensor pixels;
    PyObject *handle = view_plain_array(array, &pixels) ? run_rgb(self->context, &pixels) : NULL;
    PyObject *result = handle ? PyType_GenericAlloc((PyTypeObject *)self->answer_type, 0) : NULL;
    /* As Result.__init__() does. */
    if (result && (PyObject_GenericSetAttr(result, attribute.handle, handle) != 0 ||
                   PyObject_GenericSetAttr(result, attribute.kind, self->kind) != 0 ||
                   PyObject_GenericSetAttr(result, attribute.image, array) != 0))
        Py_CLEAR(result);
    Py_XDECREF(handle);
    return result;
}

static PyObject *call(PyObject *self, PyObject *args, PyObject *keywords)
{
    /* Another thread may close it meanwhile. */
    const callee held = *callee_of(self);
    if (held.opened && (!keywords || PyDict_Size(keywords) == 0)) {
        Py_INCREF(held.opened);
        PyObject *answer = held.kind == Py_None ? call_engine(&held, args) : call_task(&held, args);
        Py_DECREF(held.opened);
        if (answer || PyErr_Occurred())
            return answer;
    }
    PyObject *method = PyObject_GetAttr(self, attribute.call);
    PyObject *answer = method ? PyObject_Call(method, args, keywords) : NULL;
    Py_XDECREF(method);
    return answer;
}

static PyObject *get_opened(PyObject *self, void *Py_UNUSED(closure))
{
    PyObject *opened = callee_of(self)->opened;
    return Py_BuildValue("O", opened ? opened : Py_None);
}

static int set_opened(PyObject *self, PyObject *opened, void *Py_UNUSED(closure))
{
    callee made = {opened == Py_None ? NULL : opened};
    PyObject *old = callee_of(self)->opened, *unread[4];
    if (made.opened && !PyArg_ParseTuple(opened, "OO!OnOOOO", &made.context, &PyType_Type,
                                         &made.answer_type, &made.kind, &made.output_count,
                                         &unread[0], &unread[1], &unread[2], &unread[3]))
        return -1;
    Py_XINCREF(made.opened);
    *callee_of(self) = made;
    Py_XDECREF(old);
    return 0;
}

static void finalise(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    Py_CLEAR(callee_of(self)->opened);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

/* Before Python 3.10 only a type that was made at run time tells its slots. */
static bool find_new_tuple(void)
{
    PyObject *heir =
        PyObject_CallFunction((PyObject *)&PyType_Type, "s(O){}", "heir", &PyTuple_Type);
    new_tuple = heir ? (newfunc)PyType_GetSlot((PyTypeObject *)heir, Py_tp_new) : NULL;
    Py_XDECREF(heir);
    return new_tuple;
}

bool add_caller(PyObject *module)
{
    if (!(attribute.call = PyUnicode_InternFromString("_call")) ||
        !(attribute.handle = PyUnicode_InternFromString("_handle")) ||
        !(attribute.kind = PyUnicode_InternFromString("kind")) ||
        !(attribute.image = PyUnicode_InternFromString("_image")) || !find_new_tuple())
        return false;
    static PyGetSetDef fields[] = {{"_opened", get_opened, set_opened}, {0}};
    PyType_Slot slots[] = {
        {Py_tp_call, (void *)call}, {Py_tp_getset, fields}, {Py_tp_dealloc, (void *)finalise}, {0}};
    PyType_Spec spec = {"fovea._native.Caller", sizeof(caller), 0,
                        Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    PyObject *type = PyType_FromSpec(&spec);
    const bool ok = type && PyObject_SetAttrString(module, "Caller", type) == 0;
    Py_XDECREF(type);
    return ok;
}
