#include "fovea/core.h"

const char *fv_version(void)
{
    return FV_VERSION;
}
