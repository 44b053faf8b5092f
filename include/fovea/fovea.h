/* Fovea's whole public API. */
#ifndef FOVEA_H
#define FOVEA_H

#include "fovea/core.h"
#include "fovea/engine.h"
#include "fovea/image.h"
#include "fovea/model.h"
#include "fovea/task.h"
#include "fovea/report.h"

#endif
