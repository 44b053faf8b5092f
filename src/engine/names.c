#include "engine/names.h"

#include <stdio.h>

enum {
    LONGEST_ENTRY = 256,
    ENDING = 32,
};

void fv_names_add(fv_names *names, const char *name, const char *note)
{
    names->count++;
    if (names->length + LONGEST_ENTRY + ENDING > (int)sizeof names->text)
        return;
    names->length +=
        snprintf(names->text + names->length, LONGEST_ENTRY, note ? "%s%.200s (%.40s)" : "%s%.200s",
                 names->shown++ ? ", " : "", name, note);
}

const char *fv_names_text(fv_names *names)
{
    if (names->shown < names->count)
        snprintf(names->text + names->length, ENDING, " and %d more", names->count - names->shown);
    return names->text;
}
