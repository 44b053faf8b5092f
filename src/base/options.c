#include "base/options.h"

#include <string.h>

enum {
    LARGEST_OPTIONS = 4096
};

fv_status fv_options_read(const void *given, void *ours, size_t our_size, fv_error *err)
{
    memset(ours, 0, our_size);
    if (given) {
        const size_t size = *(const size_t *)given;
        if (size < sizeof size || size > LARGEST_OPTIONS)
            return fv_fail(err, FV_ERR_ARGUMENT,
                           "the options' size is %zu; set it to the struct's sizeof", size);
        for (size_t i = our_size; i < size; i++)
            if (((const char *)given)[i])
                return fv_fail(err, FV_ERR_VERSION, "an option is set that Fovea %s does not have",
                               fv_version());
        memcpy(ours, given, size < our_size ? size : our_size);
    }
    *(size_t *)ours = our_size;
    return FV_OK;
}

void fv_options_write(const void *ours, size_t our_size, void *theirs)
{
    const size_t head = sizeof(size_t), size = *(const size_t *)theirs;
    if (size > head)
        memcpy((char *)theirs + head, (const char *)ours + head,
               (size < our_size ? size : our_size) - head);
}
