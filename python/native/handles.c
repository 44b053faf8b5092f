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
KIND(engine, false);
KIND(context, false);
KIND(snapshot, false);
KIND(task, false);
KIND(history, false);
KIND(source, false);

typedef struct record {
    const handle_kind *kind;
    void *object;
    unsigned generation;
    bool survives_fork;
    pthread_mutex_t turn;
} record;

/* How many forks lie between the first process and this one. */
static unsigned generation;

static void count_fork(void)
{
    generation++;
}

void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, count_fork);
}

static record *record_of(PyObject *handle)
{
    return PyCapsule_GetPointer(handle, PyCapsule_GetName(handle));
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
    record *held = record_of(handle);
    if (held->generation == generation)
        destroy(held->kind, held->object);
    PyMem_Free(held);
}

PyObject *wrap(const handle_kind *kind, void *object)
{
    record *held = PyErr_Occurred() ? NULL : allocate(1, sizeof *held);
    PyObject *handle = held ? PyCapsule_New(held, kind->name, finalise) : NULL;
    if (handle) {
        *held = (record){kind, object, generation, kind->is_data, PTHREAD_MUTEX_INITIALIZER};
    } else {
        PyMem_Free(held);
        destroy(kind, object);
    }
    return handle;
}

void bind_to_process(PyObject *handle)
{
    record_of(handle)->survives_fork = false;
}

void *unwrap(const handle_kind *kind, PyObject *handle)
{
    const record *held = PyCapsule_GetPointer(handle, kind->name);
    if (held && held->generation != generation && !held->survives_fork)
        return PyErr_Format(PyExc_RuntimeError, "this %s belongs to the process that forked",
                            kind->name);
    return held ? held->object : NULL;
}

pthread_mutex_t *turn_of(PyObject *handle)
{
    return &record_of(handle)->turn;
}

int read_handle(PyObject *handle, void *slot)
{
    const handle_slot *to = slot;
    void *object = unwrap(to->kind, handle);
    memcpy(to->object, &object, sizeof object);
    return object != NULL;
}
