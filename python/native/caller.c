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

static PyObject *call_name;

static callee *callee_of(PyObject *self)
{
    return &((caller *)self)->callee;
}

/* NULL with no exception unless `args` is one plain array of RGB. */
static PyObject *call_task(const callee *self, PyObject *args)
{
    PyObject *array = Py_SIZE(args) == 1 ? PyTuple_GetItem(args, 0) : Py_None;
    fv_tensor pixels;
    PyObject *handle = view_plain_array(array, &pixels) ? run_rgb(self->context, &pixels) : NULL;
    return handle ? make_result(self->answer_type, handle, self->kind, array) : NULL;
}

static PyObject *call(PyObject *self, PyObject *args, PyObject *keywords)
{
    /* Another thread may close it meanwhile. */
    const callee held = *callee_of(self);
    if (held.opened && (!keywords || PyDict_Size(keywords) == 0)) {
        Py_INCREF(held.opened);
        PyObject *answer = held.kind == Py_None
                               ? run_arrays(held.context, args, held.answer_type, held.output_count)
                               : call_task(&held, args);
        Py_DECREF(held.opened);
        if (answer || PyErr_Occurred())
            return answer;
    }
    PyObject *method = PyObject_GetAttr(self, call_name);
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

bool add_caller(PyObject *module)
{
    static PyGetSetDef fields[] = {{"_opened", get_opened, set_opened}, {0}};
    PyType_Slot slots[] = {
        {Py_tp_call, (void *)call}, {Py_tp_getset, fields}, {Py_tp_dealloc, (void *)finalise}, {0}};
    return (call_name = PyUnicode_InternFromString("_call")) &&
           add_base(module, &(PyType_Spec){"fovea._native.Caller", sizeof(caller), 0, 0, slots});
}
