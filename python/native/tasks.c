/* Tasks and their results. */
#include "native.h"

fv_setting *read_task_options(PyObject *given, fv_task_options *out)
{
    *out = (fv_task_options){sizeof *out};
    TEXT_LIST(words);
    if (!PyArg_ParseTuple(given, "iO&O&", &out->kind, read_text, &out->config, read_texts, &words))
        return NULL;
    out->setting_count = words.count / 2;
    fv_setting *settings = allocate(out->setting_count, sizeof *settings);
    for (size_t i = 0; settings && i < out->setting_count; i++)
        settings[i] = (fv_setting){words.items[2 * i], words.items[2 * i + 1]};
    out->settings = settings;
    return settings;
}

METHOD(create_task)
{
    fv_model *model;
    PyObject *for_task;
    ENGINE_OPTIONS(engine);
    if (!PyArg_ParseTuple(args, "O&O&O", HANDLE(model, &model), read_engine_options, &engine,
                          &for_task))
        return NULL;
    fv_task_options options;
    SCRATCH fv_setting *settings = read_task_options(for_task, &options);
    options.engine = &engine;
    fv_task *task = NULL;
    if (settings)
        CALL(fv_task_create(model, &options, &task, &err));
    return wrap(&task_kind, task);
}

METHOD(describe_model)
{
    fv_model *model;
    PyObject *for_task;
    if (!PyArg_ParseTuple(args, "O&O", HANDLE(model, &model), &for_task))
        return NULL;
    fv_task_options options;
    SCRATCH fv_setting *settings = read_task_options(for_task, &options);
    char *json = NULL;
    if (settings)
        CALL(fv_model_describe(model, &options, &json, &err));
    return take_text(json);
}

METHOD(clone_task)
{
    fv_task *task, *clone = NULL;
    if (!PyArg_ParseTuple(args, "O&", HANDLE(task, &task)))
        return NULL;
    CALL_IN_TURN(FIRST(args), fv_task_clone(task, &clone, &err));
    return wrap(&task_kind, clone);
}

METHOD(kind_of_task)
{
    fv_task *task;
    if (!PyArg_ParseTuple(args, "O&", HANDLE(task, &task)))
        return NULL;
    return PyLong_FromLong(fv_task_get_kind(task));
}

METHOD(task_labels)
{
    fv_task *task;
    if (!PyArg_ParseTuple(args, "O&", HANDLE(task, &task)))
        return NULL;
    PyObject *labels = PyList_New(0);
    for (int i = 0; labels && fv_task_label(task, i); i++)
        labels = with_item(labels, make_text(fv_task_label(task, i)));
    return labels;
}

METHOD(adjust_task)
{
    fv_task *task;
    const char *key, *value;
    if (!PyArg_ParseTuple(args, "O&yy", HANDLE(task, &task), &key, &value) ||
        !CALL_IN_TURN(FIRST(args), fv_task_set(task, key, value, &err)))
        return NULL;
    return Py_BuildValue("");
}

METHOD(create_history)
{
    fv_task *task;
    if (!PyArg_ParseTuple(args, "O&", HANDLE(task, &task)))
        return NULL;
    fv_history *history = NULL;
    CALL(fv_history_create(task, &history, &err));
    return wrap(&history_kind, history);
}

/* The objects of a list of handles. */
static void *unwrap_all(const handle_kind *kind, PyObject *list, Py_ssize_t count)
{
    void **objects = allocate((size_t)count, sizeof *objects);
    for (Py_ssize_t i = 0; objects && i < count; i++) {
        PyObject *handle = PyList_GetItem(list, i);
        if (!handle || !(objects[i] = unwrap(kind, handle))) {
            PyMem_Free((void *)objects);
            return NULL;
        }
    }
    return (void *)objects;
}

static PyObject *wrap_result(const fv_task *task, fv_result *result)
{
    PyObject *handle = wrap(&result_kind, result);
    if (handle && fv_result_map(result) &&
        strcmp(fv_engine_device(fv_task_engine(task)), "cpu") != 0)
        bind_to_process(handle);
    return handle;
}

METHOD(run_task)
{
    fv_task *task;
    PyObject *image_list, *history_list;
    if (!PyArg_ParseTuple(args, "O&O!O", HANDLE(task, &task), &PyList_Type, &image_list,
                          &history_list))
        return NULL;
    const Py_ssize_t count = PyList_Size(image_list);
    SCRATCH const fv_image **images = unwrap_all(&image_kind, image_list, count);
    SCRATCH fv_history **histories =
        images && history_list != Py_None ? unwrap_all(&history_kind, history_list, count) : NULL;
    SCRATCH fv_result **results =
        PyErr_Occurred() ? NULL : allocate((size_t)count, sizeof(fv_result *));
    if (!results)
        return NULL;
    CALL_IN_TURN(FIRST(args), fv_task_run(task, images, histories, (size_t)count, results, &err));
    PyObject *list = PyErr_Occurred() ? NULL : PyList_New(0);
    for (Py_ssize_t i = 0; i < count; i++)
        list = with_item(list, wrap_result(task, results[i]));
    return list;
}

static fv_status run_frame(fv_task *task, const fv_frame *frame, fv_result **out, fv_error *err)
{
    fv_image *image;
    fv_status status = fv_image_wrap(frame, &image, err);
    if (status == FV_OK)
        status = fv_task_run(task, (const fv_image *[]){image}, NULL, 1, out, err);
    fv_image_destroy(image);
    return status;
}

PyObject *run_rgb(PyObject *handle, const fv_tensor *pixels)
{
    fv_task *task = unwrap(&task_kind, handle);
    const int64_t *dims = pixels->shape.dims;
    if (!task || pixels->dtype != FV_U8 || pixels->shape.rank != 3 || dims[2] != 3 ||
        dims[0] * dims[1] == 0 || dims[0] * dims[1] > INT_MAX)
        return NULL;
    const fv_frame frame = {
        sizeof frame,          FV_PIXEL_RGB,           .memory = pixels->memory,
        .width = (int)dims[1], .height = (int)dims[0], .planes = {pixels->data}};
    fv_result *result = NULL;
    CALL_IN_TURN(handle, run_frame(task, &frame, &result, &err));
    return wrap_result(task, result);
}

METHOD(run_rgb_tensor)
{
    PyObject *task, *fields;
    fv_tensor pixels;
    if (!PyArg_ParseTuple(args, "OO", &task, &fields) || !read_tensor(fields, &pixels))
        return NULL;
    PyObject *result = run_rgb(task, &pixels);
    return result || PyErr_Occurred() ? result : Py_BuildValue("");
}

static PyObject *make_finding(const fv_finding *finding)
{
    PyObject *keypoints = PyList_New(0);
    for (size_t i = 0; keypoints && i < finding->keypoint_count; i++) {
        const fv_keypoint *point = &finding->keypoints[i];
        keypoints = with_item(keypoints, Py_BuildValue("Nfff", make_text(point->name), point->x,
                                                       point->y, point->score));
    }
    const float *box = finding->box;
    return Py_BuildValue("iNf(ffff)iiN", finding->class_id, make_text(finding->label),
                         finding->score, box[0], box[1], box[2], box[3], finding->track_id,
                         finding->frames_lost, keypoints);
}

METHOD(result_findings)
{
    fv_result *result;
    if (!PyArg_ParseTuple(args, "O&", HANDLE(result, &result)))
        return NULL;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < fv_result_count(result); i++)
        list = with_item(list, make_finding(fv_result_finding(result, i)));
    return list;
}

METHOD(result_map)
{
    fv_result *result;
    if (!PyArg_ParseTuple(args, "O&", HANDLE(result, &result)))
        return NULL;
    const fv_tensor *map = fv_result_map(result);
    return map ? copy_tensor(map) : Py_BuildValue("");
}

METHOD(result_json)
{
    fv_result *result;
    const char *source;
    long long frame;
    if (!PyArg_ParseTuple(args, "O&O&L", HANDLE(result, &result), read_text, &source, &frame))
        return NULL;
    char *json = NULL;
    CALL(fv_result_json(result, source, frame, &json, &err));
    return take_text(json);
}

METHOD(draw_result)
{
    fv_result *result;
    fv_image *image, *picture = NULL;
    if (!PyArg_ParseTuple(args, "O&O&", HANDLE(result, &result), HANDLE(image, &image)))
        return NULL;
    CALL(fv_result_draw(result, image, &picture, &err));
    return wrap(&image_kind, picture);
}

PyMethodDef task_methods[] = {
    {METHOD_ROW(create_task)},    {METHOD_ROW(describe_model)},
    {METHOD_ROW(clone_task)},     {METHOD_ROW(kind_of_task)},
    {METHOD_ROW(task_labels)},    {METHOD_ROW(adjust_task)},
    {METHOD_ROW(create_history)}, {METHOD_ROW(run_task)},
    {METHOD_ROW(run_rgb_tensor)}, {METHOD_ROW(result_findings)},
    {METHOD_ROW(result_map)},     {METHOD_ROW(result_json)},
    {METHOD_ROW(draw_result)},    {0},
};
