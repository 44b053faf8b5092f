/* The older name of imageIO.h. */
#include "imageIO.h"
