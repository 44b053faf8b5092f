/* Every flag of the programs, which says both how to parse it and what --help shows. */
#ifndef COMPAT_FLAG_TABLE_H
#define COMPAT_FLAG_TABLE_H

#include "common/flags.h"
#include "fovea/compat/args.h"

#define EVERY_FLAG_SET (~0u)

/* Letter case makes no difference, nor does - against _. `a` is `length` characters long. */
bool is_same_name(const char *a, size_t length, const char *b);

/* The flag of `sets` that has this name or alias, both without their dashes. NULL if none. */
const flag *find_flag(unsigned sets, const char *name, size_t length);

#endif
