#ifndef FOVEA_JETSON_OBJECT_TRACKER_H
#define FOVEA_JETSON_OBJECT_TRACKER_H

#include "detectNet.h"

class objectTracker
{
public:
    /** Its flags are in detectNet::Usage(), and detectNet::Create() reads them. */
    static const char *Usage() { return ""; }
};

#endif
