#include "program.h"

int main(int argc, char **argv)
{
    static const program self = {"actionnet", "Recognises the action in the latest frames.",
                                 FVC_FLAGS_ACTIONNET, .process = show_classes};
    return run_program(&self, argc, argv);
}
