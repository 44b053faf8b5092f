#include "search.h"

#include <dlfcn.h>
#include <libgen.h>
#include <unistd.h>

file_path program_folder(void)
{
    file_path program = {""};
    if (readlink("/proc/self/exe", program.text, sizeof program.text - 1) < 0)
        return path_of(".");
    return path_of("%s", dirname(program.text));
}

/* A script's program is Python, so the programs' folder is found from this library's. */
static file_path library_folder(void)
{
    static const char anchor;
    Dl_info library;
    file_path path = path_of("%s", dladdr(&anchor, &library) ? library.dli_fname : "");
    return path_of("%s", dirname(path.text));
}

bool locate(const char *name, file_path *out)
{
    const file_path given = path_of("%s", name);
    if (*given.text && *given.text != '/' && !path_exists(given.text)) {
        const file_path program = program_folder(), library = library_folder();
        const file_path installed = path_of("%s/../bin", library.text);
        const char *const folders[] = {program.text,     library.text,           installed.text,
                                       "/usr/local/bin", "/usr/local",           "/opt",
                                       "images",         "/usr/local/bin/images"};
        for (size_t i = 0; i < COUNT_OF(folders); i++) {
            *out = path_of("%s/%s", folders[i], given.text);
            if (path_exists(out->text))
                return true;
        }
    }
    *out = given;
    return path_exists(out->text);
}
