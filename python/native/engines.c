/* Models, engines and contexts. */
#include "native.h"

METHOD(load_model)
{
    PyObject *source;
    int is_path;
    fv_model_options options = {sizeof options};
    TEXT_LIST(outputs);
    if (!PyArg_ParseTuple(args, "SpO&O&O&i", &source, &is_path, read_text, &options.prototxt,
                          read_text, &options.mean_file, read_texts, &outputs,
                          &options.input_order))
        return NULL;
    options.outputs = outputs.items;
    options.output_count = outputs.count;

    char *bytes;
    Py_ssize_t size = 0;
    fv_model *model = NULL;
    if (PyBytes_AsStringAndSize(source, &bytes, is_path ? NULL : &size) == 0)
        CALL(is_path ? fv_model_load(bytes, &options, &model, &err)
                     : fv_model_load_memory(bytes, (size_t)size, &options, &model, &err));
    return wrap(&model_kind, model);
}

static PyObject *list_ports(const fv_model *model,
                            const fv_port *(*port_at)(const fv_model *, size_t))
{
    PyObject *list = PyList_New(0);
    const fv_port *port;
    for (size_t i = 0; list && (port = port_at(model, i)); i++) {
        PyObject *shape = port->shape.rank < 0 ? Py_BuildValue("")
                                               : make_integers(port->shape.dims, port->shape.rank);
        list = with_item(list, Py_BuildValue("NiN", make_text(port->name), port->dtype, shape));
    }
    return list;
}

METHOD(model_ports)
{
    fv_model *model;
    int of_outputs;
    if (!PyArg_ParseTuple(args, "O&p", HANDLE(model, &model), &of_outputs))
        return NULL;
    return list_ports(model, of_outputs ? fv_model_output : fv_model_input);
}

int read_engine_options(PyObject *given, void *out)
{
    fv_engine_options *options = out;
    text_list in_fp32 = {0}, in_float = {0};
    const bool ok = PyArg_ParseTuple(given, "O&iiiO&O&", read_text, &options->device,
                                     &options->threads, &options->precision, &options->tuning,
                                     read_texts, &in_fp32, read_texts, &in_float);
    options->fp32_layers = in_fp32.items;
    options->fp32_layer_count = in_fp32.count;
    options->float_layers = in_float.items;
    options->float_layer_count = in_float.count;
    return ok;
}

void free_engine_options(fv_engine_options *options)
{
    PyMem_Free((void *)options->fp32_layers);
    PyMem_Free((void *)options->float_layers);
}

METHOD(create_engine)
{
    fv_model *model;
    ENGINE_OPTIONS(options);
    if (!PyArg_ParseTuple(args, "O&O&", HANDLE(model, &model), read_engine_options, &options))
        return NULL;
    fv_engine *engine = NULL;
    CALL(fv_engine_create(model, &options, &engine, &err));
    return wrap(&engine_kind, engine);
}

/* Takes an engine, or a task for the engine inside it. */
static int read_any_engine(PyObject *handle, void *out)
{
    const bool is_task = is_handle_of(&task_kind, handle);
    const void *object = unwrap(is_task ? &task_kind : &engine_kind, handle);
    *(const fv_engine **)out = object && is_task ? fv_task_engine(object) : object;
    return object != NULL;
}

METHOD(describe_engine)
{
    const fv_engine *engine;
    if (!PyArg_ParseTuple(args, "O&", read_any_engine, &engine))
        return NULL;
    return Py_BuildValue("si", fv_engine_device(engine), fv_engine_precision(engine));
}

METHOD(wait_for_stream)
{
    const fv_engine *engine;
    void *stream;
    if (!PyArg_ParseTuple(args, "O&O&", read_any_engine, &engine, read_address, &stream) ||
        !CALL(fv_engine_wait_for(engine, stream, &err)))
        return NULL;
    return Py_BuildValue("");
}

METHOD(save_engine)
{
    fv_engine *engine;
    const char *description, *path;
    if (!PyArg_ParseTuple(args, "O&O&O&", HANDLE(engine, &engine), read_text, &description,
                          read_text, &path) ||
        !CALL(fv_engine_save(engine, description, path, &err)))
        return NULL;
    return Py_BuildValue("");
}

METHOD(engine_bytes)
{
    fv_engine *engine;
    const char *description;
    if (!PyArg_ParseTuple(args, "O&O&", HANDLE(engine, &engine), read_text, &description))
        return NULL;
    void *bytes = NULL;
    size_t size = 0;
    CALL(fv_engine_save_memory(engine, description, &bytes, &size, &err));
    return take_bytes(bytes, size);
}

METHOD(create_context)
{
    fv_engine *engine;
    if (!PyArg_ParseTuple(args, "O&", HANDLE(engine, &engine)))
        return NULL;
    fv_context *context = NULL;
    CALL(fv_context_create(engine, &context, &err));
    return wrap(&context_kind, context);
}

bool read_tensor(PyObject *fields, fv_tensor *out)
{
    return PyArg_ParseTuple(fields, "O&ipO&", read_address, &out->data, &out->dtype, &out->memory,
                            read_shape, &out->shape);
}

fv_tensor *read_tensors(PyObject *list)
{
    const Py_ssize_t count = PyList_Size(list);
    fv_tensor *tensors = allocate((size_t)count, sizeof *tensors);
    for (Py_ssize_t i = 0; tensors && i < count; i++) {
        if (!read_tensor(PyList_GetItem(list, i), &tensors[i])) {
            PyMem_Free(tensors);
            return NULL;
        }
    }
    return tensors;
}

static fv_status run_to_host(fv_context *context, const fv_tensor *inputs, size_t input_count,
                             fv_taken_output **outputs, size_t output_count, fv_error *err)
{
    fv_status status = fv_context_run(context, inputs, input_count, err);
    for (size_t i = 0; status == FV_OK && i < output_count; i++)
        status = fv_context_take_output(context, i, &outputs[i], err);
    return status;
}

PyObject *run_arrays(PyObject *handle, PyObject *arrays, PyObject *type, Py_ssize_t output_count)
{
    fv_context *context = unwrap(&context_kind, handle);
    const Py_ssize_t count = Py_SIZE(arrays);
    const size_t size = (size_t)count * sizeof(fv_tensor) + (size_t)output_count * sizeof(void *);
    SCRATCH fv_tensor *inputs = context ? allocate(1, size) : NULL;
    if (!inputs)
        return NULL;
    fv_taken_output **outputs = (fv_taken_output **)(inputs + count);
    for (Py_ssize_t i = 0; i < count; i++)
        if (!view_plain_array(PyTuple_GetItem(arrays, i), &inputs[i]))
            return NULL;
    const bool ok = CALL_IN_TURN(
        handle, run_to_host(context, inputs, (size_t)count, outputs, (size_t)output_count, &err));

    PyObject *tuple = ok ? PyType_GenericAlloc((PyTypeObject *)type, output_count) : NULL;
    for (Py_ssize_t i = 0; i < output_count; i++) {
        PyObject *owner = wrap(&taken_output_kind, outputs[i]);
        PyObject *array = owner ? share_tensor(&outputs[i]->tensor, owner) : NULL;
        if (!array || PyTuple_SetItem(tuple, i, array) != 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

static fv_status run_to_snapshot(fv_context *context, const fv_tensor *inputs, size_t count,
                                 fv_snapshot **out, fv_error *err)
{
    const fv_status status = fv_context_run(context, inputs, count, err);
    return status == FV_OK ? fv_context_snapshot(context, out, err) : status;
}

METHOD(run_on_device)
{
    fv_context *context;
    PyObject *input_list;
    if (!PyArg_ParseTuple(args, "O&O!", HANDLE(context, &context), &PyList_Type, &input_list))
        return NULL;
    const size_t count = (size_t)PyList_Size(input_list);
    SCRATCH fv_tensor *inputs = read_tensors(input_list);
    fv_snapshot *snapshot = NULL;
    if (inputs)
        CALL_IN_TURN(FIRST(args), run_to_snapshot(context, inputs, count, &snapshot, &err));
    PyObject *handle = wrap(&snapshot_kind, snapshot);
    if (!handle)
        return NULL;

    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && fv_snapshot_output(snapshot, i); i++) {
        const fv_tensor *output = fv_snapshot_output(snapshot, i);
        list =
            with_item(list, Py_BuildValue("NiN", PyLong_FromVoidPtr(output->data), output->dtype,
                                          make_integers(output->shape.dims, output->shape.rank)));
    }
    return Py_BuildValue("NN", handle, list);
}

PyMethodDef engine_methods[] = {
    {METHOD_ROW(load_model)},      {METHOD_ROW(model_ports)},
    {METHOD_ROW(create_engine)},   {METHOD_ROW(describe_engine)},
    {METHOD_ROW(wait_for_stream)}, {METHOD_ROW(save_engine)},
    {METHOD_ROW(engine_bytes)},    {METHOD_ROW(create_context)},
    {METHOD_ROW(run_on_device)},   {0},
};
