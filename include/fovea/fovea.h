/* Fovea's whole public API. */
#ifndef FOVEA_H
#define FOVEA_H

#include "fovea/calibrate.h"
#include "fovea/core.h"
#include "fovea/engine.h"
#include "fovea/image.h"
#include "fovea/media.h"
#include "fovea/model.h"
#include "fovea/operators.h"
#include "fovea/report.h"
#include "fovea/task.h"

#endif
