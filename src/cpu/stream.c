/* A CPU stream does its work before each call returns. */
#include "cpu/stream.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "cpu/team.h"

enum {
    LEAST_TASK_SIZE = 4096, /* elements; less takes longer to hand over than to do */
    TASKS_PER_THREAD = 8,   /* enough to even out threads of unequal speed */
};

typedef struct cpu_stream {
    fv_stream base;
    fv_team *team;
} cpu_stream;

struct fv_program {
    const fv_step *const *steps;
    int count;
    void *const *buffers;
};

static fv_team *team_of(fv_stream *stream)
{
    return ((cpu_stream *)stream)->team;
}

void fv_cpu_parallel(fv_stream *stream, fv_cpu_task_fn *run, const void *job, int64_t count)
{
    fv_team_loop(team_of(stream), run, job, count);
}

typedef struct ranges {
    fv_cpu_range_fn *run;
    const void *job;
    int64_t count, tasks;
} ranges;

static void run_range(const void *job, int64_t task, int worker)
{
    const ranges *all = job;
    all->run(all->job, all->count * task / all->tasks, all->count * (task + 1) / all->tasks,
             worker);
}

void fv_cpu_parallel_ranges(fv_stream *stream, fv_cpu_range_fn *run, const void *job, int64_t count,
                            int64_t item_size)
{
    const int64_t threads = fv_cpu_of(stream->device)->threads;
    const int64_t most = threads == 1 ? 1 : threads * TASKS_PER_THREAD;
    const int64_t tasks = fv_min(count, fv_clamp(count * item_size / LEAST_TASK_SIZE, 1, most));
    fv_cpu_parallel(stream, run_range, &(ranges){run, job, count, tasks}, tasks);
}

static void destroy(fv_stream *stream)
{
    fv_team_destroy(team_of(stream));
    free(stream);
}

static fv_status copy(fv_stream *stream, fv_direction direction, void *to, const void *from,
                      size_t size, fv_error *err)
{
    (void)stream, (void)direction, (void)err;
    if (size > 0)
        memcpy(to, from, size);
    return FV_OK;
}

static fv_status wait_for(fv_stream *stream, fv_error *err)
{
    (void)stream, (void)err;
    return FV_OK;
}

static fv_status record(fv_stream *stream, const fv_step *const *steps, int count,
                        void *const *buffers, bool in_order, fv_program **out, fv_error *err)
{
    (void)stream, (void)in_order;
    *out = malloc(sizeof **out);
    if (!*out)
        return fv_out_of_memory(err);
    **out = (fv_program){steps, count, buffers};
    return FV_OK;
}

typedef struct launches {
    fv_stream *stream;
    const fv_program *program;
    int count;
    double *seconds;
    fv_error *err;
    fv_status status;
} launches;

static fv_status run_steps(fv_stream *stream, const fv_program *program, fv_error *err)
{
    for (int i = 0; i < program->count; i++)
        FV_TRY(program->steps[i]->tactic->run(program->steps[i], stream, program->buffers, err));
    return FV_OK;
}

static void lead_launches(void *user)
{
    launches *all = user;
    for (int i = 0; i < all->count && all->status == FV_OK; i++) {
        const double start = fv_now();
        all->status = run_steps(all->stream, all->program, all->err);
        all->seconds[i] = fv_now() - start;
    }
}

static fv_status time_launches(fv_stream *stream, fv_program *program, int count, double *seconds,
                               fv_error *err)
{
    launches all = {stream, program, count, seconds, err, FV_OK};
    fv_team_session(team_of(stream), lead_launches, &all);
    return all.status;
}

static fv_status launch(fv_stream *stream, fv_program *program, fv_error *err)
{
    double seconds;
    return time_launches(stream, program, 1, &seconds, err);
}

static void free_program(fv_stream *stream, fv_program *program)
{
    (void)stream;
    free(program);
}

static const fv_stream_ops stream_ops = {
    .destroy = destroy,
    .copy = copy,
    .wait = wait_for,
    .record = record,
    .launch = launch,
    .time = time_launches,
    .free_program = free_program,
};

fv_status fv_cpu_create_stream(fv_device *device, fv_stream **out, fv_error *err)
{
    cpu_stream *stream = malloc(sizeof *stream);
    fv_team *team = stream ? fv_team_create(fv_cpu_of(device)->threads) : NULL;
    if (!team) {
        free(stream);
        return fv_out_of_memory(err);
    }
    *stream = (cpu_stream){{&stream_ops, device}, team};
    *out = &stream->base;
    return FV_OK;
}
