/* The keys of a description, and the values that each takes. */
#ifndef FV_TASKS_KEYS_H
#define FV_TASKS_KEYS_H

#include "tasks/description.h"

/* With the type of the field that holds the value. */
typedef enum fv_key_type {
    FV_KEY_REAL,    /* double */
    FV_KEY_WHOLE,   /* int */
    FV_KEY_SWITCH,  /* bool */
    FV_KEY_CHOICE,  /* an enum */
    FV_KEY_TEXT,    /* const char * */
    FV_KEY_CHANNEL, /* fv_numbers: always three, one for each channel */
    FV_KEY_WHOLES,  /* fv_numbers */
    FV_KEY_NAMES,   /* const json_t *: strings */
    FV_KEY_COLOURS, /* const json_t *: arrays of three or four numbers */
    FV_KEY_TABLE,   /* const json_t *: arrays of whole numbers */
} fv_key_type;

typedef struct fv_key {
    const char *name;
    size_t offset;
    fv_key_type type;
    const char *wanted; /* completes "NAME needs ..."; a choice lists its own */
    double low, high;   /* of each number */
    size_t least, most; /* how many numbers a list or a table's row has */
    const char *const *choices;
    bool is_shown;      /* a wrong guess gives wrong answers, so it is printed */
    bool is_adjustable; /* it may change between runs */
} fv_key;

/* Ends with a zeroed row. */
extern const fv_key fv_keys[];

/* Letter case is ignored, and '-' stands for '_'. */
fv_status fv_key_find(const char *name, const fv_key **out, fv_error *err);

/* The standard form of `value`, which the caller owns: text is parsed, and every part checked. */
fv_status fv_key_read(const fv_key *key, json_t *value, json_t **out, fv_error *err);

/* Writes a value in standard form to the key's field, which may then point into it. */
void fv_key_store(const fv_key *key, const json_t *value, fv_description *description);

#endif
