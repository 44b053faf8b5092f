#include "choice.h"

#include <glob.h>
#include <math.h>
#include <regex.h>
#include <string.h>

#include "common/report.h"
#include "log.h"
#include "manifest.h"

/* What the original adds to a model's name for its cache: ".1.1.7103.GPU.FP16.engine". */
#define CACHE_SUFFIX "\\.[0-9]+\\.[01](\\.[0-9]+)?\\.(GPU|DLA(_[01])?)\\.(FP32|FP16|INT8)\\.engine$"
#define TAO_SUFFIX "\\.etlt\\.engine$"

/* Cuts `path` short where `pattern` matches, and says whether it did. */
static bool cut_suffix(file_path *path, const char *pattern)
{
    regex_t expression;
    regmatch_t match;
    if (regcomp(&expression, pattern, REG_EXTENDED | REG_ICASE) != 0)
        return false;
    const bool matches = regexec(&expression, path->text, 1, &match, 0) == 0;
    regfree(&expression);
    if (matches)
        path->text[match.rm_so] = 0;
    return matches;
}

/* A bare name may be that of a file in just one of the networks' folders. */
static bool locate_among_networks(const char *name, file_path *out)
{
    file_path networks;
    glob_t found;
    if (strpbrk(name, "/*?[") || !locate("networks", &networks) ||
        glob(path_of("%s/*/%s", networks.text, name).text, 0, NULL, &found) != 0)
        return false;
    const bool is_unique = found.gl_pathc == 1;
    if (is_unique)
        *out = path_of("%s", found.gl_pathv[0]);
    globfree(&found);
    return is_unique;
}

/* TensorRT's engines hold no network, but their names tell which model they were made from. */
static bool locate_model(const char *name, file_path *out)
{
    file_path source = path_of("%s", name), found;
    bool is_engine = cut_suffix(&source, CACHE_SUFFIX);
    if (!is_engine && (is_engine = cut_suffix(&source, TAO_SUFFIX)))
        source = path_of("%s.onnx", source.text);
    if (!is_engine || !(locate(source.text, &found) || locate_among_networks(source.text, &found)))
        return locate(name, out);
    log_line(FVC_LOG_INFO, "%s stands for its source, %s", name, found.text);
    *out = found;
    return true;
}

/* A manifest's files are in the network's folder, or else count from the folder above it. */
static file_path file_of(const json_t *entry, const char *key, const char *folder)
{
    const char *name = report_text(entry, key);
    if (!*name)
        return (file_path){""};
    file_path path = path_of("%s/%s", folder, name), other;
    if (!path_exists(path.text) && (locate(name, &other) || strchr(name, '/')))
        path = other;
    return path;
}

static void read_outputs(const json_t *output, net_choice *out)
{
    static const char *const keys[] = {"cvg", "scores", "bbox", "count", "cmap", "paf"};
    const char *names[COUNT_OF(out->outputs)] = {json_string_value(output)};
    for (size_t i = 0, count = 0; i < COUNT_OF(keys) && count < COUNT_OF(names); i++)
        if (*report_text(output, keys[i]))
            names[count++] = report_text(output, keys[i]);
    if (names[0])
        memcpy(out->outputs, names, sizeof names);
}

static fv_status read_entry(const net_kind *kind, const char *name, net_choice *out, fv_error *err)
{
    const json_t *entry = out->entry;
    file_path folder;
    TRY(manifest_folder(kind, name, entry, &folder, err));
    if (!*report_text(entry, "model"))
        return FAIL(err, FV_ERR_FORMAT, "models.json gives no \"model\" for %s", name);
    locate_model(file_of(entry, "model", folder.text).text, &out->model);
    out->prototxt = file_of(entry, "prototxt", folder.text);
    out->labels = file_of(entry, "labels", folder.text);
    out->colors = file_of(entry, "colors", folder.text);
    out->topology = file_of(entry, "topology", folder.text);
    read_outputs(json_object_get(entry, "output"), out);

    if (json_is_number(json_object_get(entry, "mean_pixel")))
        out->mean_pixel = report_number(entry, "mean_pixel");
    int dims[3];
    if (json_unpack(json_object_get(entry, "input_dims"), "[iii]", dims, dims + 1, dims + 2) == 0)
        snprintf(out->shape, sizeof out->shape, "1x%dx%dx%d", dims[0], dims[1], dims[2]);
    return FV_OK;
}

static void read_output_flags(const net_kind *kind, const fvc_args *args, net_choice *out)
{
    const char *first = fvc_args_text(args, kind->output_flags[0], NULL);
    const char *second =
        kind->output_flags[1] ? fvc_args_text(args, kind->output_flags[1], NULL) : NULL;
    const char *lone = fvc_args_text(args, "output-blob", NULL);
    if (first || second) {
        out->outputs[0] = first ? first : out->outputs[0];
        out->outputs[1] = second ? second : out->outputs[1];
    } else if (lone) {
        out->outputs[0] = lone;
        out->outputs[1] = NULL;
    }
    out->insists_on_outputs = first || second || lone;
}

static fv_status read_flags(const net_kind *kind, const char *model, const fvc_args *args,
                            net_choice *out, fv_error *err)
{
    if (!locate_model(model, &out->model) && !*extension_of(model) && !strchr(model, '/')) {
        describe_error(err, FV_ERR_ARGUMENT, "'%s' is neither a file nor a built-in network of %s",
                       model, kind->name);
        manifest_suggest_zoo(kind, err);
        return err->status;
    }
    locate(fvc_args_text(args, "prototxt", ""), &out->prototxt);
    locate(fvc_args_text(args, "labels", ""), &out->labels);
    locate(fvc_args_text(args, "colors", ""), &out->colors);
    locate(fvc_args_text(args, "topology", ""), &out->topology);
    out->input = fvc_args_text(args, "input-blob", NULL);
    read_output_flags(kind, args, out);
    return FV_OK;
}

/* Every segNet's file has the same name, so --network may say whose cache --model means. */
static bool is_stray_cache(const char *model)
{
    file_path source = path_of("%s", model), found;
    return cut_suffix(&source, CACHE_SUFFIX) && !locate(model, &found) &&
           !locate(source.text, &found) && !strchr(model, '/');
}

static const char *name_in(fvc_net_kind kind, const fvc_args *args)
{
    const char *network = fvc_args_text(args, "network", ""),
               *model = fvc_args_text(args, "model", "");
    if (*model && (!*network || (kind == FVC_SEGNET && !is_stray_cache(model))))
        return model;
    if (*model && kind != FVC_SEGNET)
        log_line(FVC_LOG_WARNING, "--model is ignored, as --network is given too");
    return *network ? network : net_kinds[kind].default_network;
}

fv_status choose_network(fvc_net_kind kind, const fvc_args *args, net_choice *out, fv_error *err)
{
    const net_kind *traits = &net_kinds[kind];
    const char *name = name_in(kind, args);
    memcpy(out->outputs, traits->usual_outputs, sizeof out->outputs);
    out->mean_pixel = NAN;
    if (!path_exists(name) || is_folder(name))
        TRY(manifest_find(traits, name, &out->entry, err));
    TRY(out->entry ? read_entry(traits, name, out, err) : read_flags(traits, name, args, out, err));
    return fvc_args_number(args, "mean-pixel", -255, 255, &out->mean_pixel, err);
}
