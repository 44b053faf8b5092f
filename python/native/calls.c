/* Calls into the library, and its messages and failures on their way back. */
#include "native.h"

static PyObject *log_hook, *error_hook;

/* Set while this thread is in a CALL. */
static _Thread_local PyThreadState *suspended;

/*
 * Python runs signal handlers inside any function, so a Ctrl-C during a long call surfaces here.
 * The exception stays set on the thread, and end_call() finds it.
 */
static void forward(void *user, fv_log_level level, const char *message)
{
    (void)user;
    PyThreadState *const caller = suspended;
    const PyGILState_STATE gil = PyGILState_Ensure();
    if (!PyErr_Occurred()) {
        Py_XDECREF(PyObject_CallFunction(log_hook, "iN", level, make_text(message)));
        if (PyErr_Occurred() && !caller)
            PyErr_WriteUnraisable(log_hook);
    }
    PyGILState_Release(gil);
    suspended = caller; /* a handler may have made calls of its own */
}

static void keep(PyObject **slot, PyObject *value)
{
    PyObject *old = *slot;
    Py_IncRef(value);
    *slot = value;
    Py_DecRef(old);
}

void set_hooks(PyObject *log, PyObject *make_error)
{
    keep(&error_hook, make_error);
    if (log != Py_None)
        keep(&log_hook, log);
    fv_set_log(log == Py_None ? NULL : forward, NULL);
}

PyObject *raise_error(const fv_error *err)
{
    PyObject *error = PyObject_CallFunction(error_hook, "iN", err->status, make_text(err->message));
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

void begin_call(void)
{
    suspended = PyEval_SaveThread();
}

fv_status take_turn(pthread_mutex_t *turn, fv_error *err)
{
    if (pthread_mutex_lock(turn) == 0)
        return FV_OK;
    *err = (fv_error){FV_ERR_ARGUMENT, "a log handler cannot call the task or engine that logs"};
    return err->status;
}

bool end_call(fv_status status, const fv_error *err)
{
    PyEval_RestoreThread(suspended);
    suspended = NULL;
    if (status != FV_OK && !PyErr_Occurred())
        raise_error(err);
    return !PyErr_Occurred();
}
