#include "search.h"

#include <dlfcn.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

file_path path_of(const char *format, ...)
{
    file_path path;
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    /* The start of a path may name another file, but no part of one is longer than NAME_MAX. */
    if (length >= (int)sizeof path.text)
        memset(path.text + NAME_MAX, '.', sizeof path.text - NAME_MAX - 1);
    return path;
}

bool path_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *extension_of(const char *path)
{
    const char *dot = strrchr(file_name(path), '.');
    return dot ? dot + 1 : "";
}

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
