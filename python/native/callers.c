/*
 * The bases of Engine and Task, which take the usual call, on plain NumPy arrays, with no Python
 * code: a long run leaves the caches cold, and then each line of it costs microseconds. All other
 * calls go to the method `_call`.
 */
#include "native.h"

/* The first fields of `Opened`, in _runner.py. */
enum {
    OPENED_CONTEXT,
    OPENED_ANSWER_TYPE,
    OPENED_ANSWER_LABEL
};

static struct {
    PyObject *opened, *call, *names, *handle, *kind, *image;
} attribute;
static newfunc new_tuple;

/* Yields NULL, with no exception, to decline. */
typedef PyObject *usual_call_fn(PyObject *opened, PyObject *args);

static PyObject *call(usual_call_fn *usual, PyObject *self, PyObject *args, PyObject *keywords)
{
    PyObject *opened = PyObject_GetAttr(self, attribute.opened);
    if (!opened)
        return NULL;
    PyObject *answer =
        opened == Py_None || (keywords && PyDict_Size(keywords)) ? NULL : usual(opened, args);
    Py_DECREF(opened);
    if (answer || PyErr_Occurred())
        return answer;
    PyObject *method = PyObject_GetAttr(self, attribute.call);
    answer = method ? PyObject_Call(method, args, keywords) : NULL;
    Py_XDECREF(method);
    return answer;
}

static void set(PyObject **object, PyObject *name, PyObject *value)
{
    if (*object && PyObject_SetAttr(*object, name, value) != 0)
        Py_CLEAR(*object);
}

static PyObject *call_engine_as_usual(PyObject *opened, PyObject *args)
{
    PyObject *names = PyTuple_GetItem(opened, OPENED_ANSWER_LABEL);
    PyObject *arrays =
        run_arrays(PyTuple_GetItem(opened, OPENED_CONTEXT), args, PyTuple_Size(names));
    PyObject *packed = arrays ? PyTuple_Pack(1, arrays) : NULL;
    PyTypeObject *type = (PyTypeObject *)PyTuple_GetItem(opened, OPENED_ANSWER_TYPE);
    PyObject *outputs = packed ? new_tuple(type, packed, NULL) : NULL;
    Py_XDECREF(packed);
    Py_XDECREF(arrays);
    set(&outputs, attribute.names, names);
    return outputs;
}

static PyObject *call_task_as_usual(PyObject *opened, PyObject *args)
{
    PyObject *array = PyTuple_Size(args) == 1 ? PyTuple_GetItem(args, 0) : Py_None;
    fv_tensor pixels;
    if (!view_plain_array(array, &pixels))
        return NULL;
    PyObject *handle = run_rgb(PyTuple_GetItem(opened, OPENED_CONTEXT), &pixels);
    PyTypeObject *type = (PyTypeObject *)PyTuple_GetItem(opened, OPENED_ANSWER_TYPE);
    PyObject *result = handle ? PyType_GenericAlloc(type, 0) : NULL;
    /* As Result.__init__() does. */
    set(&result, attribute.handle, handle);
    set(&result, attribute.kind, PyTuple_GetItem(opened, OPENED_ANSWER_LABEL));
    set(&result, attribute.image, array);
    Py_XDECREF(handle);
    return result;
}

static PyObject *call_engine(PyObject *self, PyObject *args, PyObject *keywords)
{
    return call(call_engine_as_usual, self, args, keywords);
}

static PyObject *call_task(PyObject *self, PyObject *args, PyObject *keywords)
{
    return call(call_task_as_usual, self, args, keywords);
}

static bool add_caller(PyObject *module, const char *name, ternaryfunc function)
{
    PyType_Slot slots[] = {{Py_tp_call, (void *)function}, {0}};
    PyType_Spec spec = {name, sizeof(PyObject), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    PyObject *type = PyType_FromSpec(&spec);
    const bool ok = type && PyObject_SetAttrString(module, strrchr(name, '.') + 1, type) == 0;
    Py_XDECREF(type);
    return ok;
}

/* Before 3.10 only a type that was made at run time tells its slots, so one is made to ask. */
static bool find_new_tuple(void)
{
    PyObject *heir =
        PyObject_CallFunction((PyObject *)&PyType_Type, "s(O){}", "heir", &PyTuple_Type);
    new_tuple = heir ? (newfunc)PyType_GetSlot((PyTypeObject *)heir, Py_tp_new) : NULL;
    Py_XDECREF(heir);
    return new_tuple;
}

bool add_callers(PyObject *module)
{
    return (attribute.opened = PyUnicode_InternFromString("_opened")) &&
           (attribute.call = PyUnicode_InternFromString("_call")) &&
           (attribute.names = PyUnicode_InternFromString("names")) &&
           (attribute.handle = PyUnicode_InternFromString("_handle")) &&
           (attribute.kind = PyUnicode_InternFromString("kind")) &&
           (attribute.image = PyUnicode_InternFromString("_image")) && find_new_tuple() &&
           add_caller(module, "fovea._native.EngineCaller", call_engine) &&
           add_caller(module, "fovea._native.TaskCaller", call_task);
}
