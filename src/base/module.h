/* Parts of Fovea that are loaded on first use, so that the library does not need their libraries.
 */
#ifndef FV_BASE_MODULE_H
#define FV_BASE_MODULE_H

#include "base/error.h"

/*
 * Finds `symbol` in the module that CMake's fovea_module(NAME) made, which lies beside the library
 * in every kind of installation. It stays loaded for good. Any thread may call this.
 *
 * Fails with FV_ERR_UNSUPPORTED and the loader's message, to which the caller adds the remedy.
 */
fv_status fv_module_symbol(const char *name, const char *symbol, void **out, fv_error *err);

#endif
