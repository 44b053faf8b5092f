/* The state of a whole run. It lies in shared memory, and so outlives a worker that crashes. */
#ifndef HARNESS_CAMPAIGN_H
#define HARNESS_CAMPAIGN_H

#include "backend/device.h"

enum {
    MAX_SUBJECTS = 1024,
    MAX_VARIANTS = 256,
    EXIT_SKIPPED = 77
};

typedef struct options {
    const char *device, *isa;
    const char *only, *except; /* parts of tactics' names, between commas */
    const char *family;
    int seed, rounds, round; /* `round` is -1 unless one is replayed */
    int threads, patience;
    double scale;
    bool verbose;
} options;

/* A tactic, or a frame kernel. */
typedef struct subject {
    char name[96];
    bool is_chosen, has_crashed;
    int variants;
    int runs[MAX_VARIANTS];
    int failures;
    double worst; /* error, as a share of the tolerance */
} subject;

typedef struct campaign {
    options options;
    char device_name[256];
    subject subjects[MAX_SUBJECTS];
    int subject_count;

    int next_problem;
    const char *family; /* with `round`, the problem in hand */
    int round;
    subject *running; /* NULL between runs */
    int variant;
    char description[2048];
} campaign;

/* Goes on from `next_problem`. Returns an exit status; wrong results are only counted. */
int campaign_work(campaign *c);

/* Counts a failure of `c->running`, and prints its first few. */
void campaign_fail(campaign *c, const char *why);

#endif
