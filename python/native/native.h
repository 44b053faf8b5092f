/*
 * fovea._native: the C API as plain functions, for the classes in python/fovea, which check what
 * users pass. _native.pyi describes them. Only Python's stable ABI is used, so one build serves
 * every release from 3.8.
 */
#ifndef NATIVE_H
#define NATIVE_H

#define Py_LIMITED_API 0x03080000
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <pthread.h>

#include "fovea/fovea.h"
#include "fovea/private/media.h"
#include "fovea/private/outputs.h"

#define METHOD(name) static PyObject *name(PyObject *Py_UNUSED(module), PyObject *args)
#define METHOD_ROW(name) #name, name, METH_VARARGS
#define FIRST(args) PyTuple_GetItem(args, 0)

extern PyMethodDef engine_methods[], image_methods[], task_methods[], media_methods[],
    numpy_methods[], dlpack_methods[], calibration_methods[];

/* module.c */

/* Adds a type for a class of python/fovea to inherit from. */
bool add_base(PyObject *module, PyType_Spec *spec);

/* calls.c */

/* Sets the functions that take the library's messages, and that turn its failures to exceptions. */
void set_hooks(PyObject *log, PyObject *make_error);

void begin_call(void);
/* False, with an exception set, if `status` is a failure or if logging was interrupted. */
bool end_call(fv_status status, const fv_error *err);

/* Calls the library without the GIL, and yields whether all went well. `call` passes `&err`. */
#define CALL(call)             \
    (begin_call(), ({          \
         fv_error err;         \
         end_call(call, &err); \
     }))

/* The same for a context or a task, whose `handle` only one thread at a time may use. */
#define CALL_IN_TURN(handle, call)                \
    ({                                            \
        pthread_mutex_t *turn = turn_of(handle);  \
        fv_error err;                             \
        begin_call();                             \
        fv_status status = take_turn(turn, &err); \
        if (status == FV_OK) {                    \
            status = call;                        \
            pthread_mutex_unlock(turn);           \
        }                                         \
        end_call(status, &err);                   \
    })
/* Fails if this thread has it already. */
fv_status take_turn(pthread_mutex_t *turn, fv_error *err);

/* Raises `err`, and returns NULL. */
PyObject *raise_error(const fv_error *err);

/* handles.c */

/* A handle owns an object of the library, which is destroyed with the last reference to it. */
typedef struct handle_kind {
    const char *name;
    void (*destroy)(void *object);
    bool is_data; /* it has no threads, so it ends at once and a forked process may read it */
} handle_kind;

extern const handle_kind model_kind, engine_kind, context_kind, snapshot_kind, image_kind,
    task_kind, history_kind, result_kind, source_kind, sink_kind, taken_output_kind;

/* Call once, before any handle is made. */
bool start_handles(void);

/* Takes over `object`, even on failure. Yields NULL if an exception is already set. */
PyObject *wrap(const handle_kind *kind, void *object);
/* Keeps forked processes from a handle whose data lies in memory that the GPU's driver owns. */
void bind_to_process(PyObject *handle);
bool is_handle_of(const handle_kind *kind, PyObject *handle);
/* NULL, with an exception set, for a handle of another kind or of another process. */
void *unwrap(const handle_kind *kind, PyObject *handle);

/* Of a handle that unwrap() has accepted. */
pthread_mutex_t *turn_of(PyObject *handle);

/* For PyArg_ParseTuple(): `"O&", HANDLE(model, &model)`. */
typedef struct handle_slot {
    const handle_kind *kind;
    void *object;
} handle_slot;
int read_handle(PyObject *handle, void *slot);
#define HANDLE(kind, out) read_handle, (&(handle_slot){&kind##_kind, out})

/* values.c. The readers are converters for "O&". */

/* Bytes or None, as a `const char *` that lives as long as they do. */
int read_text(PyObject *text, void *out);
int read_address(PyObject *address, void *out);
int read_shape(PyObject *dims, void *out);

typedef struct text_list {
    const char **items;
    size_t count;
} text_list;

/* From a tuple of bytes. Declare the list with TEXT_LIST, which frees it. */
int read_texts(PyObject *texts, void *out);
void free_texts(text_list *list);
#define TEXT_LIST(name) text_list name __attribute__((cleanup(free_texts))) = {0}

/* Room for `count` zeroed items, to be kept in a SCRATCH pointer, which frees it. */
void *allocate(size_t count, size_t size);
void free_scratch(void *pointer);
#define SCRATCH __attribute__((cleanup(free_scratch)))

/* Names and paths need not be UTF-8. */
PyObject *make_text(const char *text);
/* The same for text that the library handed over. Yields NULL if an exception is already set. */
PyObject *take_text(char *text);
/* The same for bytes. */
PyObject *take_bytes(void *bytes, size_t size);
PyObject *make_integers(const int64_t *values, int count);

/* Appends `item`, which it takes over. If either is NULL it drops both, and yields NULL. */
PyObject *with_item(PyObject *list, PyObject *item);

/* numpy.c */

/* Call once, before the rest. */
bool import_numpy(void);
/* False, with no exception, unless it is a NumPy array that the library can take as it is. */
bool view_plain_array(PyObject *array, fv_tensor *out);
/* A NumPy array of a host tensor's elements. It takes over their `owner`. */
PyObject *share_tensor(const fv_tensor *tensor, PyObject *owner);
/* A NumPy array with a copy of a host tensor's elements. */
PyObject *copy_tensor(const fv_tensor *tensor);

/* caller.c */

bool add_caller(PyObject *module);

/* result.c */

bool add_result_fields(PyObject *module);
/* As Result(handle, kind, image), which is `type`. It takes over `handle`. */
PyObject *make_result(PyObject *type, PyObject *handle, PyObject *kind, PyObject *image);

/* engines.c */

/*
 * Runs a context, and gives NumPy arrays in a tuple of the subclass `type`. NULL with no exception
 * unless all of the tuple `arrays` are plain.
 */
PyObject *run_arrays(PyObject *handle, PyObject *arrays, PyObject *type, Py_ssize_t output_count);

/* A converter from a tuple. Declare the options with ENGINE_OPTIONS, which frees their lists. */
int read_engine_options(PyObject *given, void *out);
void free_engine_options(fv_engine_options *options);
#define ENGINE_OPTIONS(name) \
    fv_engine_options name __attribute__((cleanup(free_engine_options))) = {sizeof name}

/* From (address, dtype, is on the device, shape). */
bool read_tensor(PyObject *fields, fv_tensor *out);
/* From a list of those. The caller frees them. */
fv_tensor *read_tensors(PyObject *list);

/* tasks.c */

/* The handle of a result. NULL with no exception unless the tensor is an RGB image. */
PyObject *run_rgb(PyObject *handle, const fv_tensor *pixels);

/* From the kind, a description file, and keys and values in turn. The caller frees the settings. */
fv_setting *read_task_options(PyObject *given, fv_task_options *out);

#endif
