#include "program.h"

int main(int argc, char **argv)
{
    static const program self = {"imagenet", "Classifies each frame.", FVC_FLAGS_IMAGENET,
                                 .process = show_classes};
    return run_program(&self, argc, argv);
}
