/* What the tuner has learnt: for each problem that it timed, the tactics that did best. */
#ifndef FV_ENGINE_TUNE_RECORDS_H
#define FV_ENGINE_TUNE_RECORDS_H

#include "engine/tune/candidates.h"
#include "graph/model.h"

/* One engine's. Set `device` and zero the rest to start. One thread at a time may use it. */
typedef struct fv_records {
    const fv_device *device;
    struct json_t *used;   /* the timings behind this engine's plans */
    struct json_t *pinned; /* an engine file's choices, and untimed ones: never for the cache */
    struct json_t *stored; /* the user's cache, once it has been read */
    bool has_news;
} fv_records;

/* A hash of all that the choice among `candidates` depends on. Weights are no part of it. */
uint64_t fv_problem_key(const fv_step *step, const fv_tactic_candidate *candidates, int count);

/* A hash of the problems that a laid-out graph poses, in their order. */
uint64_t fv_network_key(const fv_graph *graph);

/* The key of a problem as a part of one network. */
uint64_t fv_key_within(uint64_t network, uint64_t problem);

/*
 * Fills `out` from a record of `out->problem` that is good enough for `tuning`. It only ever picks
 * among `candidates`, so a wrong record can cost nothing but time. FV_TUNE_OFF leaves the user's
 * cache unread.
 */
bool fv_records_find(fv_records *records, fv_tuning tuning, const fv_tactic_candidate *candidates,
                     int count, fv_finalists *out);

/* Out of memory, these forget the record. */
void fv_records_add(fv_records *records, const fv_finalists *finalists, fv_tuning tuning);
void fv_records_pin(fv_records *records, const fv_finalists *finalists);

/* Pins those of an engine file's records that are for this device and can be read. */
void fv_records_import(fv_records *records, const fv_choices *choices);

/* Sets the records of `out`, in `arena` and sorted: ours, and `inherited`'s for other devices. */
fv_status fv_records_export(const fv_records *records, const fv_choices *inherited, fv_arena *arena,
                            fv_choices *out, fv_error *err);

/* Merges new records into the user's cache. A failure is only a warning. */
void fv_records_save(fv_records *records);
void fv_records_free(fv_records *records);

#endif
