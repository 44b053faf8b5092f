/* A JPEG or PNG file. The codecs' own code is not instrumented; our use of them is. */
#include <assert.h>

#include "fovea/image.h"
#include "fovea/private/image.h"
#include "fuzz/support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fv_image *image = NULL;
    fv_error err;
    if (!fuzz_ok(fv_image_load_memory(data, size, &image, &err), &err)) {
        assert(!image);
        return 0;
    }
    assert(fv_image_frame(image)->format == FV_PIXEL_RGB);
    fv_image_destroy(image);
    assert(fv_image_load_with_alpha(fuzz_file("image", data, size), &image, &err) == FV_OK);
    fv_image_destroy(image);
    return 0;
}
