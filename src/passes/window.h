/* From a worked-out window back to attributes, for rules that change one. */
#ifndef FV_PASSES_WINDOW_H
#define FV_PASSES_WINDOW_H

#include "ops/window.h"

/* The last `count` axes of `window`, with everything spelt out. */
static inline fv_window_attrs fv_window_to_attrs(fv_window window, int count)
{
    fv_window_attrs attrs = {{count}, {count}, {count}, {2 * count}, FV_PAD_EXPLICIT};
    for (int i = 0; i < count; i++) {
        const fv_window_axis *axis = fv_window_axis_at(&window, count, i);
        attrs.kernel_shape.at[i] = axis->size;
        attrs.strides.at[i] = axis->stride;
        attrs.dilations.at[i] = axis->dilation;
        attrs.pads.at[i] = axis->pad;
        attrs.pads.at[count + i] = axis->pad_end;
    }
    return attrs;
}

#endif
