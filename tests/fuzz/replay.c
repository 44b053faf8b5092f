/* Stands in for libFuzzer: runs a target once on each file named. */
#include <stdlib.h>

#include "base/file.h"
#include "fuzz/support.h"

int main(int argc, char **argv)
{
    LLVMFuzzerInitialize(&argc, &argv);
    for (int i = 1; i < argc; i++) {
        fv_bytes file;
        fv_error err;
        if (fv_file_read(argv[i], &fv_limit_model_bytes, &file, &err) != FV_OK) {
            fprintf(stderr, "%s\n", err.message);
            return 1;
        }
        LLVMFuzzerTestOneInput(file.data, file.size);
        free(file.data);
    }
    return 0;
}
