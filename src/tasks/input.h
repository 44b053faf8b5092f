/* The network's image input, and how a photo is laid on it. */
#ifndef FV_TASKS_INPUT_H
#define FV_TASKS_INPUT_H

#include "backend/frame.h"
#include "tasks/description.h"

typedef struct fv_input {
    size_t index; /* among the model's inputs; any other is a mask, to be filled with ones */
    fv_dtype dtype;
    fv_axis_order layout;
    fv_shape shape;   /* the batch and the sides may be FV_FREE_DIM */
    bool lacks_batch; /* the model's input has rank 3; `shape` has a batch of 1 all the same */
    /* The width's axis follows the height's. A still has no frame axis, and so has 0 there. */
    int channel_axis, height_axis, frame_axis;
    int channels, frames;
} fv_input;

typedef struct fv_size {
    int width, height;
} fv_size;

/* Reads what the model declares, and settles all that `description` says of its shape. */
fv_status fv_input_find(const fv_model *model, const fv_description *description, fv_input *out,
                        fv_error *err);

/* The model's or the description's; a side that is left to the photo is FV_FREE_DIM. */
fv_size fv_input_size(const fv_input *input);
void fv_input_fix_free_sides(fv_input *input, fv_size size);

/* The size at which the network sees a photo. */
fv_status fv_input_size_for(const fv_input *input, const fv_description *description, fv_size photo,
                            fv_size *out, fv_error *err);

/* Fills in a shape for each of the model's inputs. */
void fv_input_shapes(const fv_input *input, const fv_model *model, int images, fv_size size,
                     fv_shape *shapes);

/* The shape of the prepared input `tensor`, with a batch axis in any case. */
fv_shape fv_input_batched_shape(const fv_input *input, const fv_tensor *tensor);

/* Where one image, or one frame of it, lies in the dense input at `data`. */
fv_grid fv_input_grid(const fv_input *input, const fv_shape *shape, void *data, int image,
                      int frame);

/* Along x and y: the photo's `pixels` become `scaled` ones, which start at `shift` in the input. */
typedef struct fv_placement {
    double pixels[2], scaled[2], shift[2];
} fv_placement;

/* Completes a job whose `source` and `out` are set, and says where that puts the photo. */
fv_status fv_input_place(const fv_description *description, fv_preprocess_job *job,
                         fv_placement *placement, fv_error *err);

/* Lays `image` on `picture`, which is RGB, as it would be on an input. Both are on the host. */
fv_status fv_scale_into(const fv_image *image, fv_fit fit, fv_image *picture, fv_error *err);

#endif
