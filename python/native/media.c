/* Sources and sinks of frames. */
#include "native.h"

/* Closing a sink can fail, so its handle holds a box that an explicit close empties. */
typedef struct sink_box {
    fv_sink *sink;
} sink_box;

static void destroy_sink(void *object)
{
    sink_box *box = object;
    if (box)
        fv_sink_close(box->sink, NULL);
    free(box);
}

const handle_kind sink_kind = {"fovea.sink", destroy_sink, false};

/* The URI by position, and the options by the names of their fields. */
static bool read_stream(PyObject *args, PyObject *keywords, const char **uri,
                        fv_stream_options *out)
{
    static const char *const names[] = {"",        "width",    "height",     "rate",       "codec",
                                        "coder",   "flip",     "save",       "latency_ms", "loop",
                                        "bitrate", "buffers",  "fullscreen", "maximized",  "token",
                                        "ssl_key", "ssl_cert", NULL};
    *out = (fv_stream_options){sizeof *out};
    int fullscreen = false, maximized = false;
    const bool ok = PyArg_ParseTupleAndKeywords(
        args, keywords, "y|$iidzzzziiiippzzz:Video() or Writer", (char **)names, uri, &out->width,
        &out->height, &out->rate, &out->codec, &out->coder, &out->flip, &out->save,
        &out->latency_ms, &out->loop, &out->bitrate, &out->buffers, &fullscreen, &maximized,
        &out->token, &out->ssl_key, &out->ssl_cert);
    out->fullscreen = fullscreen;
    out->maximized = maximized;
    return ok;
}

static PyObject *open_source(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords)
{
    const char *uri;
    fv_stream_options options;
    fv_source *source = NULL;
    if (read_stream(args, keywords, &uri, &options))
        CALL(fv_source_open(uri, &options, &source, &err));
    return wrap(&source_kind, source);
}

METHOD(capture)
{
    fv_source *source;
    double seconds;
    if (!PyArg_ParseTuple(args, "O&d", HANDLE(source, &source), &seconds))
        return NULL;
    fv_sample sample = {sizeof sample};
    fv_error err;
    begin_call();
    const fv_status status = fv_source_capture(source, seconds, &sample, &err);
    const bool is_empty = status == FV_ERR_TIMEOUT || status == FV_ERR_END;
    if (end_call(is_empty ? FV_OK : status, &err) && is_empty)
        return PyBool_FromLong(status == FV_ERR_TIMEOUT);
    PyObject *image = wrap(&image_kind, sample.image);
    if (!image)
        return NULL;
    return Py_BuildValue("NNLN", image, PyUnicode_DecodeFSDefault(sample.source),
                         (long long)sample.frame,
                         sample.has_time ? PyFloat_FromDouble(sample.time) : Py_BuildValue(""));
}

METHOD(source_state)
{
    fv_source *source;
    if (!PyArg_ParseTuple(args, "O&", HANDLE(source, &source)))
        return NULL;
    fv_source_state state = {sizeof state};
    if (!CALL((fv_source_get_state(source, &state), FV_OK)))
        return NULL;
    return Py_BuildValue("NdLL", make_text(state.name), state.rate, (long long)state.length,
                         (long long)state.dropped);
}

METHOD(source_photos)
{
    fv_source *source;
    if (!PyArg_ParseTuple(args, "O&", HANDLE(source, &source)))
        return NULL;
    PyObject *paths = PyList_New(0);
    for (size_t i = 0; paths && fv_source_photo(source, i); i++)
        paths = with_item(paths, PyBytes_FromString(fv_source_photo(source, i)));
    return paths;
}

static PyObject *open_sink(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords)
{
    const char *uri;
    fv_stream_options options;
    if (!read_stream(args, keywords, &uri, &options))
        return NULL;
    sink_box *box = calloc(1, sizeof *box);
    if (!box)
        return PyErr_NoMemory();
    CALL(fv_sink_open(uri, &options, &box->sink, &err));
    return wrap(&sink_kind, box);
}

METHOD(write_frame)
{
    sink_box *box;
    PyObject *result, *time;
    long long frame;
    fv_sample sample = {sizeof sample};
    if (!PyArg_ParseTuple(args, "O&O&OyLO", HANDLE(sink, &box), HANDLE(image, &sample.image),
                          &result, &sample.source, &frame, &time))
        return NULL;
    sample.frame = frame;
    sample.has_time = time != Py_None;
    sample.time = sample.has_time ? PyFloat_AsDouble(time) : 0;
    if (PyErr_Occurred() || (result != Py_None && !(sample.result = unwrap(&result_kind, result))))
        return NULL;

    fv_error err;
    begin_call();
    const fv_status status = fv_sink_write(box->sink, &sample, &err);
    return end_call(status == FV_ERR_END ? FV_OK : status, &err) ? PyBool_FromLong(status == FV_OK)
                                                                 : NULL;
}

METHOD(close_sink)
{
    sink_box *box;
    if (!PyArg_ParseTuple(args, "O&", HANDLE(sink, &box)))
        return NULL;
    fv_sink *sink = box->sink;
    box->sink = NULL;
    return CALL(fv_sink_close(sink, &err)) ? Py_BuildValue("") : NULL;
}

#define KEYWORDS_ROW(name) #name, (PyCFunction)(void (*)(void))(name), METH_VARARGS | METH_KEYWORDS

PyMethodDef media_methods[] = {
    {KEYWORDS_ROW(open_source)}, {METHOD_ROW(capture)},
    {METHOD_ROW(source_state)},  {METHOD_ROW(source_photos)},
    {KEYWORDS_ROW(open_sink)},   {METHOD_ROW(write_frame)},
    {METHOD_ROW(close_sink)},    {0},
};
