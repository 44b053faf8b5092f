/*
 * A call holds references to the handles that it was given, so nothing that another thread does
 * can destroy an object under it.
 */
#include "native.h"

#define KIND(name, is_data)                  \
    static void destroy_##name(void *object) \
    {                                        \
        fv_##name##_destroy(object);         \
    }                                        \
    const handle_kind name##_kind = {"fovea." #name, destroy_##name, is_data}

KIND(model, true);
KIND(image, true);
KIND(result, true);
KIND(taken_output, true);
KIND(engine, false);
KIND(context, false);
KIND(snapshot, false);
KIND(task, false);
KIND(history, false);
KIND(source, false);

typedef struct handle_object {
    PyObject_HEAD const handle_kind *kind;
    void *object;
    unsigned generation;
    bool survives_fork;
    pthread_mutex_t turn;
} handle_object;

static PyTypeObject *handle_type;

/* How many forks lie between the first process and this one. */
static unsigned generation;

static void count_fork(void)
{
    generation++;
}

/* What waits for threads lets go of the GIL, which they need in order to log. */
static void destroy(const handle_kind *kind, void *object)
{
    PyThreadState *state = kind->is_data ? NULL : PyEval_SaveThread();
    kind->destroy(object);
    if (state)
        PyEval_RestoreThread(state);
}

/* An inherited object is left alone: its threads and its GPU stayed with the parent. */
static void finalise(PyObject *handle)
{
    const handle_object *held = (handle_object *)handle;
    if (held->kind && held->generation == generation)
        destroy(held->kind, held->object);
    PyObject_Free(handle);
    Py_DECREF(handle_type);
}

bool start_handles(void)
{
    PyType_Slot slots[] = {{Py_tp_dealloc, (void *)finalise}, {0}};
    PyType_Spec spec = {"fovea._native.Handle", sizeof(handle_object), 0, Py_TPFLAGS_DEFAULT,
                        slots};
    pthread_atfork(NULL, NULL, count_fork);
    return (handle_type = (PyTypeObject *)PyType_FromSpec(&spec));
}

PyObject *wrap(const handle_kind *kind, void *object)
{
    PyObject *handle = PyErr_Occurred() ? NULL : PyType_GenericAlloc(handle_type, 0);
    if (handle)
        *(handle_object *)handle =
            (handle_object){*handle,    kind,          object,
                            generation, kind->is_data, PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP};
    else
        destroy(kind, object);
    return handle;
}

void bind_to_process(PyObject *handle)
{
    ((handle_object *)handle)->survives_fork = false;
}

bool is_handle_of(const handle_kind *kind, PyObject *handle)
{
    return Py_TYPE(handle) == handle_type && ((handle_object *)handle)->kind == kind;
}

void *unwrap(const handle_kind *kind, PyObject *handle)
{
    const handle_object *held = (handle_object *)handle;
    if (!is_handle_of(kind, handle))
        return PyErr_Format(PyExc_TypeError, "expected the handle of a %s", kind->name);
    if (held->generation != generation && !held->survives_fork)
        return PyErr_Format(PyExc_RuntimeError, "this %s belongs to the process that forked",
                            kind->name);
    return held->object;
}

pthread_mutex_t *turn_of(PyObject *handle)
{
    return &((handle_object *)handle)->turn;
}

int read_handle(PyObject *handle, void *slot)
{
    const handle_slot *to = slot;
    void *object = unwrap(to->kind, handle);
    memcpy(to->object, &object, sizeof object);
    return object != NULL;
}
