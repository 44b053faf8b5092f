/* A list of layers for a message: as many as fit, and a count of the rest. */
#ifndef FV_ENGINE_NAMES_H
#define FV_ENGINE_NAMES_H

/* A zeroed list is empty. */
typedef struct fv_names {
    int count, shown, length;
    char text[1600];
} fv_names;

/* `note` follows in brackets, unless it is NULL. */
void fv_names_add(fv_names *names, const char *name, const char *note);
const char *fv_names_text(fv_names *names);

#endif
