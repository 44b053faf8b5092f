/* The base of Result. Its fields are here so that the usual call can fill them without Python. */
#include "native.h"

#include <structmember.h>

typedef struct result_fields {
    PyObject_HEAD PyObject *handle, *kind, *image;
} result_fields;

PyObject *make_result(PyObject *type, PyObject *handle, PyObject *kind, PyObject *image)
{
    result_fields *self = (result_fields *)PyType_GenericAlloc((PyTypeObject *)type, 0);
    if (!self) {
        Py_DECREF(handle);
        return NULL;
    }
    Py_INCREF(kind);
    Py_INCREF(image);
    self->handle = handle;
    self->kind = kind;
    self->image = image;
    return (PyObject *)self;
}

/* Only the caller's image can lead back here. Python 3.8 would count a visit to the type twice. */
static int traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(((result_fields *)self)->image);
    return 0;
}

static void finalise(PyObject *object)
{
    result_fields *self = (result_fields *)object;
    PyTypeObject *type = Py_TYPE(object);
    PyObject_GC_UnTrack(self);
    Py_XDECREF(self->handle);
    Py_XDECREF(self->kind);
    Py_XDECREF(self->image);
    PyObject_GC_Del(self);
    Py_DECREF(type);
}

bool add_result_fields(PyObject *module)
{
    static PyMemberDef members[] = {
        {"_handle", T_OBJECT_EX, offsetof(result_fields, handle)},
        {"kind", T_OBJECT_EX, offsetof(result_fields, kind)},
        {"_image", T_OBJECT_EX, offsetof(result_fields, image)},
        {0},
    };
    PyType_Slot slots[] = {{Py_tp_members, members},
                           {Py_tp_traverse, (void *)traverse},
                           {Py_tp_dealloc, (void *)finalise},
                           {0}};
    return add_base(module, &(PyType_Spec){"fovea._native.ResultFields", sizeof(result_fields), 0,
                                           Py_TPFLAGS_HAVE_GC, slots});
}
