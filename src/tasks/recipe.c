/* From a model and what is said about it to a decoder that fits. */
#include "tasks/recipe.h"

#include <stdlib.h>

#include "base/log.h"
#include "passes/passes.h"
#include "tasks/blocks.h"
#include "tasks/clues.h"
#include "tasks/trim.h"

enum {
    /* Free sides are tried at a size that strides of 64 and patches of 14 both divide. */
    TRIAL_SIDE = 448,
    LONGEST_AXIS = 1 << 28,
};

static bool makes_map(fv_task_kind kind)
{
    return kind == FV_TASK_SEGMENT || kind == FV_TASK_DEPTH || kind == FV_TASK_MATTE;
}

static fv_status settle_kind(fv_recipe *recipe, fv_task_kind asked, fv_task_kind *kind,
                             fv_error *err)
{
    fv_description *description = &recipe->description;
    const fv_task_kind described = description->task;
    const bool takes_clips = recipe->input.frame_axis != 0;
    *kind = asked ? asked : described ? described : takes_clips ? FV_TASK_ACTION : FV_TASK_AUTO;

    if (described && described != *kind) {
        if (!makes_map(described) || !makes_map(*kind))
            return fv_fail(err, FV_ERR_SHAPE, "the model is described as one for %s, not %s",
                           fv_task_names[described], fv_task_names[*kind]);
        /* One map can be read as a mask, a matte or a depth, each by its own decoder. */
        const fv_decoder *named =
            description->decoder ? fv_decoder_find(description->decoder) : NULL;
        if (named && named->kind == described) {
            description->decoder = NULL;
            json_object_del(description->stated, "decoder");
        }
    }
    if (takes_clips != (*kind == FV_TASK_ACTION))
        return fv_fail(err, FV_ERR_SHAPE, "the input is %s, so the model is %s",
                       fv_shape_text(&recipe->input.shape),
                       takes_clips ? "one for action"
                                   : "for stills; action needs a clip of rank 5");
    return FV_OK;
}

static fv_status specialise(fv_recipe *recipe, fv_graph **graph, fv_error *err)
{
    const fv_model *model = recipe->model;
    fv_outputs *outputs = &recipe->outputs;
    fv_input trial = recipe->input;
    fv_input_fix_free_sides(&trial, (fv_size){TRIAL_SIDE, TRIAL_SIDE});
    const fv_size size = fv_input_size(&trial);
    *outputs = (fv_outputs){
        .count = (int)fv_model_output_count(model),
        .images = trial.shape.dims[0] > 1 ? (int)trial.shape.dims[0] : 1,
        .width = size.width,
        .height = size.height,
        .input_layout = trial.layout,
        .description = &recipe->description,
    };
    outputs->at = FV_ARENA_NEW(&recipe->arena, fv_output, (size_t)outputs->count);
    fv_shape *shapes = FV_ARENA_NEW(&recipe->arena, fv_shape, fv_model_input_count(model));
    if (!outputs->at || !shapes)
        return fv_out_of_memory(err);

    fv_input_shapes(&trial, model, outputs->images, size, shapes);
    const fv_status status = fv_specialise(model->graph, shapes, graph, err);
    if (status == FV_ERR_SHAPE && !fv_shape_equal(&trial.shape, &recipe->input.shape))
        fv_error_prefix(err, "the model leaves its size free, but fails at %dx%d; pass --shape",
                        size.width, size.height);
    return status == FV_OK ? fv_dequantise_outputs(*graph, err) : status;
}

/* Returns whether every shape is known without a run. */
static bool survey_outputs(fv_recipe *recipe, const fv_graph *graph)
{
    bool all_known = true;
    recipe->takes_batches = !recipe->input.lacks_batch;
    for (int i = 0; i < graph->output_count; i++) {
        const fv_value *value = graph->outputs[i].value;
        const fv_port *port = fv_model_output(recipe->model, (size_t)i);
        const bool known = fv_value_has_shape(value);
        const fv_dtype dtype = known ? value->dtype : port->dtype;
        recipe->outputs.at[i] = (fv_output){
            .name = port->name,
            .origin = fv_origin_of(value),
            .is_integer = dtype != FV_DTYPE_NONE && !fv_dtype_is_float(dtype),
            .tensor = {.dtype = dtype, .shape = known ? value->shape : port->shape},
        };
        fv_shape *shape = &recipe->outputs.at[i].tensor.shape;
        /* What a model only declares may be anything, and decoders do sums with it. */
        for (int axis = 0; axis < shape->rank; axis++)
            if (shape->dims[axis] < 0 || shape->dims[axis] > LONGEST_AXIS)
                shape->dims[axis] = FV_FREE_DIM;
        if (shape->rank > 2 && shape->dims[0] == FV_FREE_DIM)
            shape->dims[0] = recipe->outputs.images;
        all_known &= known;
        recipe->takes_batches &= value->shape.rank > 1 && value->shape.dims[0] == 1;
    }
    return all_known;
}

/* A saved description's guesses hold only for the task that they were made for. */
static fv_status repeat_guesses(fv_description *description, fv_task_kind *kind, fv_error *err)
{
    const char *name = json_string_value(json_object_get(description->earlier_guesses, "decoder"));
    const fv_decoder *earlier = name && !description->decoder ? fv_decoder_find(name) : NULL;
    if (!earlier || (*kind && earlier->kind != *kind))
        return FV_OK;
    *kind = earlier->kind;
    return FV_GUESS(description, err, {"decoder", name});
}

static fv_status recognise(fv_recipe *recipe, fv_task_kind kind, const fv_graph *graph,
                           fv_error *err)
{
    fv_description *description = &recipe->description;
    const bool all_known = survey_outputs(recipe, graph);
    FV_TRY(repeat_guesses(description, &kind, err));
    FV_TRY(fv_decoder_choose(&recipe->outputs, kind, &recipe->decoder, err));

    /* A decoder that was named is trusted with shapes that only a run can show. */
    fv_match match;
    if (all_known)
        FV_TRY(fv_decoder_match(recipe->decoder, &recipe->outputs, &match, err));
    else if (fv_decoder_match(recipe->decoder, &recipe->outputs, &match, NULL) != FV_OK)
        match = (fv_match){0};
    if (match.doubt && !json_object_get(description->stated, "decoder"))
        fv_log(FV_LOG_WARNING, "%s", match.doubt);

    const bool is_trimmed = recipe->decoder->kind == FV_TASK_SEGMENT && !description->raw;
    for (int i = 0; is_trimmed && i < graph->output_count; i++)
        recipe->outputs.at[i].alignment = fv_alignment_after_trim(graph, graph->outputs[i].value);
    const fv_value *image = graph->inputs[recipe->input.index].value;
    FV_TRY(fv_recipe_guess(recipe, &match, fv_normalises_itself(image), err));
    return fv_recipe_name(recipe, &match, err);
}

static fv_status settle(fv_recipe *recipe, const fv_task_options *options, fv_error *err)
{
    fv_task_kind kind = FV_TASK_AUTO;
    FV_TRY(fv_input_find(recipe->model, &recipe->description, &recipe->input, err));
    FV_TRY(settle_kind(recipe, options->kind, &kind, err));

    fv_graph *graph = NULL;
    fv_status status = specialise(recipe, &graph, err);
    if (status == FV_OK)
        status = recognise(recipe, kind, graph, err);
    fv_graph_release(graph);
    return status;
}

fv_status fv_recipe_create(const fv_model *model, const fv_task_options *options, fv_recipe **out,
                           fv_error *err)
{
    fv_recipe *recipe = *out = calloc(1, sizeof *recipe);
    if (!recipe)
        return fv_out_of_memory(err);
    recipe->references = 1;
    recipe->model = fv_model_retain(model);
    recipe->will_draw = options->will_draw;
    pthread_mutex_init(&recipe->lock, NULL);

    if ((unsigned)options->kind > FV_TASK_ACTION)
        return fv_fail(err, FV_ERR_ARGUMENT, "unknown task kind %d", (int)options->kind);
    FV_TRY(fv_description_init(&recipe->description, err));
    FV_TRY(fv_description_gather(&recipe->description, model, options, err));
    return settle(recipe, options, err);
}

fv_recipe *fv_recipe_retain(const fv_recipe *recipe)
{
    fv_recipe *shared = (fv_recipe *)recipe;
    shared->references++;
    return shared;
}

void fv_recipe_release(fv_recipe *recipe)
{
    if (!recipe || --recipe->references > 0)
        return;
    fv_blocks_free(recipe);
    fv_engine_destroy(recipe->engine);
    fv_image_destroy(recipe->background_image);
    fv_description_free(&recipe->description);
    fv_model_destroy(recipe->model);
    fv_arena_free(&recipe->arena);
    pthread_mutex_destroy(&recipe->lock);
    free(recipe);
}
