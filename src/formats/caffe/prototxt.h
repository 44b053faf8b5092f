/* Protobuf's text format, read without a schema. */
#ifndef FV_FORMATS_CAFFE_PROTOTXT_H
#define FV_FORMATS_CAFFE_PROTOTXT_H

#include "graph/graph.h"

/* `key: value` or `key { ... }`. Each entry of a [list] is a field of its own. */
typedef struct fv_field {
    const char *key;
    const char *value; /* without quotes; NULL for a block */
    struct fv_field *first, *next;
    int line;
    bool was_read;
} fv_field;

/* `text` has `size` bytes. `*root` is a block that lives in `arena`. Messages give the line. */
fv_status fv_prototxt_parse(const char *text, size_t size, fv_arena *arena, fv_field **root,
                            fv_error *err);

/* The first of `field` and those after it that has this key, or NULL. It counts as read. */
fv_field *fv_field_seek(fv_field *field, const char *key);

/* A NULL `block` is empty, here and below. */
#define FV_EACH_FIELD(field, block, key)                                               \
    for (fv_field *field = fv_field_seek((block) ? (block)->first : NULL, key); field; \
         field = fv_field_seek(field->next, key))

int fv_field_count(fv_field *block, const char *key);

/* A block to read from. A value of the wrong kind is recorded as the graph's error. */
typedef struct fv_block {
    fv_graph *graph;
    fv_field *field;
} fv_block;

/* The value of one field. */
const char *fv_field_text(fv_graph *graph, const fv_field *field);
double fv_field_real(fv_graph *graph, const fv_field *field);
int64_t fv_field_int(fv_graph *graph, const fv_field *field);

/* For keys that may appear once. Each gives `otherwise` if the key is absent. */
fv_block fv_block_child(fv_block block, const char *key);
const char *fv_block_text(fv_block block, const char *key, const char *otherwise);
float fv_block_real(fv_block block, const char *key, float otherwise);
int64_t fv_block_int(fv_block block, const char *key, int64_t otherwise);
bool fv_block_bool(fv_block block, const char *key, bool otherwise);
/* The position of the value among `names`, which end with NULL. It may also be given as that. */
int fv_block_enum(fv_block block, const char *key, const char *const *names, int otherwise);

/* All the values of a repeated key; there may be FV_MAX_RANK. */
fv_ints fv_block_ints(fv_block block, const char *key);

static inline bool fv_block_has(fv_block block, const char *key)
{
    return fv_field_count(block.field, key) > 0;
}

#endif
