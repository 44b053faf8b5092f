/*
 * The Hungarian method, by shortest augmenting paths: each agent in turn gets one of the jobs that
 * it is offered. Prices keep every reduced cost at zero or above. A search visits only the jobs
 * that it comes upon, so agents with a few offers each take linear time.
 */
#include "tasks/assign.h"

#include "base/memory.h"

typedef struct offer {
    int job;
    float gain;
} offer;

typedef struct job {
    double price;
    int agent;  /* or -1 */
    float gain; /* of that agent, here */

    /* Of the search for one agent. */
    double distance;
    int previous;    /* the job before it on that path, or -1 */
    float next_gain; /* of the agent who would come from there */
    bool is_seen, is_reached;
} job;

typedef struct problem {
    offer *offers;
    size_t *first_offer; /* of each agent, and then their end */
    job *jobs;
    int *seen, seen_count; /* jobs, in this search */
    fv_arena arena;
} problem;

static bool allocate(problem *self, int agents, int jobs, size_t offers)
{
    self->offers = FV_ARENA_NEW(&self->arena, offer, offers);
    self->first_offer = FV_ARENA_NEW(&self->arena, size_t, (size_t)agents + 1);
    self->jobs = FV_ARENA_NEW(&self->arena, job, (size_t)jobs);
    self->seen = FV_ARENA_NEW(&self->arena, int, (size_t)jobs);
    if (!self->offers || !self->first_offer || !self->jobs || !self->seen) {
        fv_arena_free(&self->arena);
        return false;
    }
    for (int j = 0; j < jobs; j++)
        self->jobs[j].agent = -1;
    return true;
}

/* Tries the paths that go on from `agent`, who holds job `via`. Returns the nearest new job. */
static int relax(problem *self, int agent, int via)
{
    job *jobs = self->jobs;
    const double base = via < 0 ? 0 : jobs[via].distance + jobs[via].gain + jobs[via].price;
    for (size_t i = self->first_offer[agent]; i < self->first_offer[agent + 1]; i++) {
        const offer *way = &self->offers[i];
        job *next = &jobs[way->job];
        const double distance = base - way->gain - next->price;
        if (next->is_reached || (next->is_seen && distance >= next->distance))
            continue;
        if (!next->is_seen)
            self->seen[self->seen_count++] = way->job;
        next->is_seen = true;
        next->distance = distance;
        next->previous = via;
        next->next_gain = way->gain;
    }

    int nearest = -1;
    for (int i = 0; i < self->seen_count; i++) {
        const int j = self->seen[i];
        if (!jobs[j].is_reached && (nearest < 0 || jobs[j].distance < jobs[nearest].distance))
            nearest = j;
    }
    return nearest;
}

static void place(problem *self, int agent)
{
    job *jobs = self->jobs;
    self->seen_count = 0;
    int last = relax(self, agent, -1);
    while (jobs[last].agent >= 0) {
        jobs[last].is_reached = true;
        last = relax(self, jobs[last].agent, last);
    }
    for (int i = 0; i < self->seen_count; i++) {
        job *each = &jobs[self->seen[i]];
        if (each->is_reached)
            each->price -= jobs[last].distance - each->distance;
        each->is_seen = each->is_reached = false;
    }
    for (int j = last; j >= 0; j = jobs[j].previous) {
        jobs[j].agent = jobs[j].previous < 0 ? agent : jobs[jobs[j].previous].agent;
        jobs[j].gain = jobs[j].next_gain;
    }
}

/* For rows as the agents, and columns as the first jobs. */
static void read_columns(const problem *self, int rows, int columns, int *column_of_row)
{
    for (int row = 0; row < rows; row++)
        column_of_row[row] = -1;
    for (int column = 0; column < columns; column++)
        if (self->jobs[column].agent >= 0)
            column_of_row[self->jobs[column].agent] = column;
}

/* The agents are the fewer of rows and columns, so that each finds a job. */
fv_status fv_assign(const float *gains, int rows, int columns, int *column_of_row, fv_error *err)
{
    const bool by_row = rows <= columns;
    const int agents = by_row ? rows : columns, jobs = by_row ? columns : rows;
    problem self = {0};
    if (!allocate(&self, agents, jobs, (size_t)rows * (size_t)columns))
        return fv_out_of_memory(err);
    size_t count = 0;
    for (int agent = 0; agent < agents; agent++) {
        for (int j = 0; j < jobs; j++)
            self.offers[count++] =
                (offer){j, gains[by_row ? agent * columns + j : j * columns + agent]};
        self.first_offer[agent + 1] = count;
        place(&self, agent);
    }

    if (by_row)
        read_columns(&self, rows, columns, column_of_row);
    for (int row = 0; !by_row && row < rows; row++)
        column_of_row[row] = self.jobs[row].agent;
    fv_arena_free(&self.arena);
    return FV_OK;
}

/* After the columns comes a job for each row alone, which gains nothing. */
fv_status fv_assign_sparse(const fv_pairing *pairings, size_t count, int rows, int columns,
                           int *column_of_row, fv_error *err)
{
    problem self = {0};
    if (!allocate(&self, rows, columns + rows, count + (size_t)rows))
        return fv_out_of_memory(err);
    size_t next = 0, offers = 0;
    for (int row = 0; row < rows; row++) {
        for (; next < count && pairings[next].row == row; next++)
            self.offers[offers++] = (offer){pairings[next].column, pairings[next].gain};
        self.offers[offers++] = (offer){columns + row, 0};
        self.first_offer[row + 1] = offers;
        place(&self, row);
    }
    read_columns(&self, rows, columns, column_of_row);
    fv_arena_free(&self.arena);
    return FV_OK;
}
