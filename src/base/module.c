#include "base/module.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static char library_file[PATH_MAX];
static const char *library_folder = "";

/* At once, as the loader may know the library by a path relative to the present folder. */
__attribute__((constructor)) static void find_library_folder(void)
{
    Dl_info library;
    if (dladdr(library_file, &library) && realpath(library.dli_fname, library_file))
        library_folder = dirname(library_file);
}

fv_status fv_module_symbol(const char *name, const char *symbol, void **out, fv_error *err)
{
    char *path;
    if (asprintf(&path, "%s/fovea-%s-%s.so", library_folder, name, FV_VERSION) < 0)
        return fv_out_of_memory(err);
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    free(path);
    *out = module ? dlsym(module, symbol) : NULL;
    return *out ? FV_OK : fv_fail(err, FV_ERR_UNSUPPORTED, "%s", dlerror());
}
