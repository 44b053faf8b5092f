/* Files that people take for models, and what to tell them. */
#include <ctype.h>
#include <string.h>

#include "base/arith.h"
#include "formats/format.h"

#define PYTORCH                                                                           \
    "a PyTorch checkpoint or another archive, which holds no graph that Fovea can read; " \
    "export the model with torch.onnx.export(), or unpack the archive"
#define TENSORRT                                                                            \
    "a TensorRT engine, which holds code for one GPU and no network; give Fovea the ONNX, " \
    "Caffe or UFF model that it was built from"
#define IMAGE "an image, not a model; the model comes before the inputs"

static const struct {
    size_t offset;
    const char *magic, *description;
} signatures[] = {
    {0, "version https://git-lfs",
     "a Git LFS pointer, not the model itself; run `git lfs pull` in its repository"},
    {0, "PK\x03\x04", PYTORCH},
    {0, "\x80\x02", PYTORCH},
    {0, "\x80\x03", PYTORCH},
    {0, "\x80\x04", PYTORCH},
    {4, "TFL3", "a TensorFlow Lite model; convert it with `python -m tf2onnx.convert --tflite`"},
    {4, "ORTM", "in ONNX Runtime's own format; give Fovea the .onnx file that it was made from"},
    {0, "ptrt", TENSORRT},
    {0, "ftrt", TENSORRT},
    {0, "\x89HDF", "an HDF5 file, such as Keras saves; convert the model with tf2onnx"},
    {0, "\x1f\x8b", "compressed with gzip; unpack it first"},
    {0, "version: 1", "the text dump of a UFF model, which has no weights; give the .uff file"},
    {0, "GGUF", "a GGUF file, which holds no graph; export the model to ONNX"},
    {0, "\x93NUMPY", "a NumPy array, not a model; the model comes before the inputs"},
    {0, "\xff\xd8\xff", IMAGE},
    {0, "\x89PNG", IMAGE},
};

static bool has_at(const fv_source *source, size_t offset, const char *magic)
{
    const size_t length = strlen(magic);
    return source->size >= offset + length && memcmp(source->bytes + offset, magic, length) == 0;
}

static bool is_markup(const fv_source *source)
{
    size_t at = has_at(source, 0, "\xef\xbb\xbf") ? 3 : 0;
    while (at < source->size && isspace(source->bytes[at]))
        at++;
    return has_at(source, at, "<!") || has_at(source, at, "<?xml") || has_at(source, at, "<html") ||
           has_at(source, at, "<HTML") || has_at(source, at, "<head");
}

/* Ultralytics puts a length and some JSON before an engine. */
static bool is_wrapped_engine(const fv_source *source)
{
    if (!has_at(source, 4, "{"))
        return false;
    uint32_t length;
    memcpy(&length, source->bytes, sizeof length);
    const size_t start = sizeof length + (size_t)length;
    return has_at(source, start, "ptrt") || has_at(source, start, "ftrt");
}

const char *fv_describe_foreign(const fv_source *source)
{
    if (source->size == 0)
        return "empty; download or copy it again";
    if (is_markup(source))
        return "a web page or XML, not a model; download the raw file, not the page that shows it";
    if (is_wrapped_engine(source))
        return TENSORRT;
    for (size_t i = 0; i < FV_COUNT(signatures); i++)
        if (has_at(source, signatures[i].offset, signatures[i].magic))
            return signatures[i].description;
    return NULL;
}
