/*
 * The Hungarian method, by shortest augmenting paths. Agents are the fewer of rows and columns,
 * and jobs the others. Prices on both keep every reduced cost at zero or above.
 */
#include "tasks/assign.h"

#include <math.h>
#include <stdlib.h>

typedef struct job {
    double price;
    int agent;       /* or -1 */
    double distance; /* from the agent being placed */
    int previous;    /* the job before it on that path, or -1 */
    bool is_reached;
} job;

typedef struct problem {
    const float *gains;
    int agent_stride, job_stride, job_count;
    job *jobs;
} problem;

static double reduced_cost(const problem *self, int agent, int j)
{
    const size_t at =
        (size_t)agent * (size_t)self->agent_stride + (size_t)j * (size_t)self->job_stride;
    return -self->gains[at] - self->jobs[j].price;
}

/* Tries the paths that go on from `agent`, who holds job `via`. Returns the nearest new job. */
static int relax(problem *self, int agent, int via)
{
    const double base = via < 0 ? 0 : self->jobs[via].distance - reduced_cost(self, agent, via);
    int nearest = -1;
    for (int j = 0; j < self->job_count; j++) {
        job *next = &self->jobs[j];
        if (next->is_reached)
            continue;
        const double distance = base + reduced_cost(self, agent, j);
        if (via < 0 || distance < next->distance) {
            next->distance = distance;
            next->previous = via;
        }
        if (nearest < 0 || next->distance < self->jobs[nearest].distance)
            nearest = j;
    }
    return nearest;
}

static void place(problem *self, int agent)
{
    job *jobs = self->jobs;
    int last = relax(self, agent, -1);
    while (jobs[last].agent >= 0) {
        jobs[last].is_reached = true;
        last = relax(self, jobs[last].agent, last);
    }
    for (int j = 0; j < self->job_count; j++) {
        if (jobs[j].is_reached)
            jobs[j].price -= jobs[last].distance - jobs[j].distance;
        jobs[j].is_reached = false;
    }
    for (int j = last; j >= 0; j = jobs[j].previous)
        jobs[j].agent = jobs[j].previous < 0 ? agent : jobs[jobs[j].previous].agent;
}

fv_status fv_assign(const float *gains, int rows, int columns, int *column_of_row, fv_error *err)
{
    const bool by_row = rows <= columns;
    problem self =
        by_row ? (problem){gains, columns, 1, columns} : (problem){gains, 1, columns, rows};
    if (!(self.jobs = calloc((size_t)self.job_count + 1, sizeof *self.jobs)))
        return fv_out_of_memory(err);
    for (int j = 0; j < self.job_count; j++)
        self.jobs[j].agent = -1;
    for (int agent = 0; agent < (by_row ? rows : columns); agent++)
        place(&self, agent);

    for (int row = 0; row < rows; row++)
        column_of_row[row] = by_row ? -1 : self.jobs[row].agent;
    for (int j = 0; by_row && j < columns; j++)
        if (self.jobs[j].agent >= 0)
            column_of_row[self.jobs[j].agent] = j;
    free(self.jobs);
    return FV_OK;
}
