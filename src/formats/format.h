/* What a model format gives fv_model_load(), and what importers share. */
#ifndef FV_FORMATS_FORMAT_H
#define FV_FORMATS_FORMAT_H

#include "graph/model.h"

/* Borrowed for the import only. */
typedef struct fv_source {
    const uint8_t *bytes;
    size_t size;
    const char *path;                /* NULL if it came from memory */
    const fv_model_options *options; /* never NULL */
} fv_source;

typedef struct fv_format {
    /* Looks at the first few bytes, so that a cut file still reaches its own importer. */
    bool (*recognises)(const fv_source *source);

    /*
     * Fills an empty model, and leaves dead nodes in it. The caller then applies the options'
     * `outputs`, prunes, reports refusals, verifies, and puts the path before any message.
     */
    fv_status (*import)(const fv_source *source, fv_model *model, fv_error *err);
} fv_format;

extern const fv_format fv_format_engine, fv_format_safetensors;
extern const fv_format fv_format_caffe;
extern const fv_format fv_format_onnx;
extern const fv_format fv_format_uff;

/*
 * Stands in for a layer that we cannot run, so that importing goes on and one message lists all
 * such layers that the outputs need. `what` names the operator, and the attribute if one is at
 * fault. Returns the node, whose outputs later layers may read.
 */
fv_node *fv_refuse(fv_graph *graph, const char *what, fv_value *const *inputs, int input_count,
                   int output_count);

/* Fails if there are such stand-ins in `graph` or its subgraphs. */
fv_status fv_report_refusals(const fv_graph *graph, fv_error *err);

/* Replaces the outputs with those that the options name. A wrong name lists some right ones. */
fv_status fv_choose_outputs(fv_graph *graph, const fv_model_options *options, fv_error *err);

/* If every input's shape is declared, checks that the shapes of the nodes add up. */
fv_status fv_check_declared_shapes(const fv_graph *graph, fv_error *err);

/* What a file that is no model of ours is, and what to do about it. NULL if we cannot tell. */
const char *fv_describe_foreign(const fv_source *source);

/* For tdestroy(), on a tree whose entries lie in an arena. */
static inline void fv_leave_to_arena(void *entry)
{
    (void)entry;
}

#endif
