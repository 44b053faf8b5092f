/* Defaults, from the best evidence to the weakest. The first guess at a key stands. */
#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "tasks/recipe.h"

static bool is_fractions(const fv_numbers *numbers, double neutral)
{
    bool all_neutral = true;
    for (int i = 0; i < numbers->count; i++) {
        if (numbers->at[i] < 0 || numbers->at[i] > 1)
            return false;
        all_neutral &= numbers->at[i] == neutral;
    }
    return !all_neutral;
}

/* Whoever gives one of scale, mean and std does not expect some family's values for the others. */
static fv_status complete_normalisation(fv_description *self, fv_error *err)
{
    if (!self->scale && !self->mean.count && !self->std.count)
        return FV_OK;
    const bool is_for_fractions = is_fractions(&self->mean, 0) || is_fractions(&self->std, 1);
    return FV_GUESS(self, err, {"scale", is_for_fractions ? "1/255" : "1"}, {"mean", "0"},
                    {"std", "1"});
}

/* An importer may say how its framework's models are usually fed. */
static fv_status guess_from_metadata(fv_recipe *recipe, fv_error *err)
{
    static const char *const keys[] = {"channel_order", "scale", "mean", "std"};
    for (size_t i = 0; i < FV_COUNT(keys); i++) {
        char name[32];
        snprintf(name, sizeof name, "fovea.usual_%s", keys[i]);
        const char *value = fv_model_metadata(recipe->model, name);
        fv_error cause;
        if (value && FV_GUESS(&recipe->description, &cause, {keys[i], value}) != FV_OK)
            return fv_fail(err, cause.status == FV_ERR_MEMORY ? FV_ERR_MEMORY : FV_ERR_FORMAT,
                           "the model's metadata %s: %s", name, cause.message);
    }
    return FV_OK;
}

static fv_status guess_from_layout(fv_recipe *recipe, fv_error *err)
{
    fv_description *self = &recipe->description;
    if (recipe->input.layout == FV_ORDER_NHWC)
        return FV_GUESS(self, err, FV_NORMALISE("rgb", "1", "127.5", "127.5"));
    return FV_GUESS(self, err, FV_NORMALISE_IMAGENET);
}

static fv_status guess_size(fv_recipe *recipe, fv_error *err)
{
    fv_description *self = &recipe->description;
    const fv_size size = fv_input_size(&recipe->input);
    const int side = recipe->decoder->default_side;
    if ((size.width > 0 && size.height > 0) || !side || self->resize == FV_FIT_PAD)
        return FV_OK;

    char text[32];
    snprintf(text, sizeof text, "%dx%d", size.width > 0 ? size.width : side,
             size.height > 0 ? size.height : side);
    FV_TRY(FV_GUESS(self, err, {"size", text}));
    fv_input_fix_free_sides(&recipe->input,
                            (fv_size){(int)self->size.at[0], (int)self->size.at[1]});
    return FV_OK;
}

static fv_status guess_results(fv_description *self, const fv_decoder *decoder, fv_error *err)
{
    if (fv_classifies(decoder))
        return FV_GUESS(self, err, {"top", fv_description_has(self, "threshold") ? "0" : "5"});
    if (fv_finds_objects(decoder))
        return FV_GUESS(self, err, {"threshold", "0.5"}, {"nms_iou", "0.45"},
                        {"top", decoder->kind == FV_TASK_POSE ? "100" : "1000"});
    return FV_GUESS(self, err, {"threshold", "0.5"}, {"opacity", "0.55"});
}

fv_status fv_recipe_guess(fv_recipe *recipe, const fv_match *match, bool normalises_itself,
                          fv_error *err)
{
    fv_description *self = &recipe->description;
    const fv_decoder *decoder = recipe->decoder;
    const json_t *earlier = json_object_get(self->earlier_guesses, "decoder");
    FV_TRY(FV_GUESS(self, err, {"decoder", decoder->name}));
    FV_TRY(complete_normalisation(self, err));
    if (!earlier || strcmp(json_string_value(earlier), decoder->name) == 0)
        FV_TRY(fv_description_repeat_guesses(self, err));

    if (normalises_itself || recipe->input.dtype == FV_U8)
        FV_TRY(FV_GUESS(self, err, {"scale", "1"}, {"mean", "0"}, {"std", "1"}));
    if (recipe->input.channels == 1)
        FV_TRY(FV_GUESS(self, err, FV_NORMALISE("rgb", "1/255", "0", "1")));
    if (match->activation)
        FV_TRY(FV_GUESS(self, err, {"activation", match->activation}));

    FV_TRY(fv_description_guess(self, decoder->defaults, err));
    FV_TRY(guess_from_metadata(recipe, err));
    FV_TRY(guess_from_layout(recipe, err));
    FV_TRY(FV_GUESS(self, err, {"resize", "stretch"}, {"multiple", "32"}));
    FV_TRY(guess_size(recipe, err));
    return guess_results(self, decoder, err);
}
