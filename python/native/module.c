#include "native.h"

METHOD(hook)
{
    PyObject *log, *make_error;
    if (!PyArg_ParseTuple(args, "OO", &log, &make_error))
        return NULL;
    set_hooks(log, make_error);
    return Py_BuildValue("");
}

bool add_base(PyObject *module, PyType_Spec *spec)
{
    spec->flags |= Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE;
    PyObject *type = PyType_FromSpec(spec);
    const bool ok = type && PyObject_SetAttrString(module, strrchr(spec->name, '.') + 1, type) == 0;
    Py_XDECREF(type);
    return ok;
}

static PyMethodDef methods[] = {{METHOD_ROW(hook)}, {0}};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "fovea._native", NULL, -1, methods};

FV_API PyObject *PyInit__native(void);

PyObject *PyInit__native(void)
{
    PyMethodDef *const parts[] = {engine_methods,      image_methods, task_methods,
                                  media_methods,       numpy_methods, dlpack_methods,
                                  calibration_methods, NULL};
    PyObject *module = import_numpy() && start_handles() ? PyModule_Create(&definition) : NULL;
    bool ok = module && PyModule_AddStringConstant(module, "version", fv_version()) == 0 &&
              add_caller(module) && add_result_fields(module);
    for (PyMethodDef *const *part = parts; ok && *part; part++)
        ok = PyModule_AddFunctions(module, *part) == 0;
    if (!ok)
        Py_CLEAR(module);
    return module;
}
