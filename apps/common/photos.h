/* The photos that a command line names: files, folders and patterns. */
#ifndef APPS_PHOTOS_H
#define APPS_PHOTOS_H

#include "common/console.h"

typedef struct photo {
    char *path;
    int64_t frame; /* a folder, a pattern or a run of files is a sequence, which counts from 0 */
} photo;

typedef struct photo_list {
    photo *items;
    size_t count, capacity;
    bool is_in_run; /* the last argument was a file, so the next file carries its sequence on */
} photo_list;

/* Whether the name ends in .jpg, .jpeg or .png, in either case. */
bool is_photo_name(const char *path);

/*
 * Adds a file, or the photos of a folder or a pattern, with 2.jpg before 10.jpg. A folder or a
 * pattern that has none is a failure; whether a file can be read shows only later.
 */
fv_status photos_add(photo_list *list, const char *argument, fv_error *err);

void photos_free(photo_list *list);

#endif
