#include "native.h"

#include "fovea/calibrate.h"

METHOD(calibrate)
{
    fv_model *model, *made = NULL;
    PyObject *for_task, *sample_list;
    ENGINE_OPTIONS(engine);
    TEXT_LIST(photos);
    fv_calibration calibration = {sizeof calibration};
    if (!PyArg_ParseTuple(args, "O&O&OO&O!O&id", HANDLE(model, &model), read_engine_options,
                          &engine, &for_task, read_texts, &photos, &PyList_Type, &sample_list,
                          read_text, &calibration.cache, &calibration.method,
                          &calibration.max_drift))
        return NULL;
    fv_task_options options;
    SCRATCH fv_setting *settings = read_task_options(for_task, &options);
    SCRATCH fv_tensor *samples = settings ? read_tensors(sample_list) : NULL;
    if (!samples)
        return NULL;

    const size_t tensors = (size_t)PyList_Size(sample_list), inputs = fv_model_input_count(model);
    options.engine = &engine;
    calibration.photos = photos.items;
    calibration.photo_count = photos.count;
    calibration.samples = samples;
    calibration.sample_count = inputs ? tensors / inputs : 0;
    char *json = NULL;
    CALL(fv_model_calibrate(model, &options, &calibration, &made, &json, &err));
    PyObject *handle = wrap(&model_kind, made), *report = take_text(json);
    return Py_BuildValue("NN", handle, report);
}

PyMethodDef calibration_methods[] = {{METHOD_ROW(calibrate)}, {0}};
