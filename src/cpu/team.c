#include "cpu/team.h"

#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#ifdef FV_HAVE_PTHREADPOOL
#include <pthreadpool.h>
#endif

#include "base/float_state.h"
#include "base/log.h"

/* A waiting thread spins this often, some microseconds, before it starts to offer its core. */
enum {
    PATIENT_SPINS = 256
};

/* The tasks that one worker starts with. */
typedef struct share {
    alignas(FV_ALIGNMENT) _Atomic int64_t next;
    int64_t end;
} share;

typedef struct loop {
    fv_cpu_task_fn *run;
    const void *job;
    int64_t count;
} loop;

struct fv_team {
    struct pthreadpool *pool;
    int threads;
    void (*lead)(void *user);
    void *user;
    loop posted;

    atomic_bool in_session;
    atomic_uint phase; /* counts up; odd while `posted` may be joined */
    alignas(FV_ALIGNMENT) atomic_int joined;
    share shares[];
};

static void wait_a_little(int *spins)
{
    if (*spins == PATIENT_SPINS) {
        sched_yield();
        return;
    }
    ++*spins;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Arithmetic on them would be 100 times slower. */
static void treat_denormals_as_zero(void)
{
#if defined(__x86_64__)
    enum {
        DENORMALS_ARE_ZERO = 1 << 6,
        FLUSH_TO_ZERO = 1 << 15
    };
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | DENORMALS_ARE_ZERO | FLUSH_TO_ZERO);
#elif defined(__aarch64__)
    const uint64_t flush_to_zero = 1 << 24;
    __asm__ volatile("msr fpcr, %0" : : "r"(flush_to_zero));
#endif
}

static void take_tasks(fv_team *team, int worker)
{
    const loop posted = team->posted;
    for (int i = 0; i < team->threads; i++) {
        share *from = &team->shares[(worker + i) % team->threads];
        while (atomic_load_explicit(&from->next, memory_order_relaxed) < from->end) {
            const int64_t task = atomic_fetch_add_explicit(&from->next, 1, memory_order_relaxed);
            if (task < from->end)
                posted.run(posted.job, task, worker);
        }
    }
}

static void help(fv_team *team, int worker)
{
    unsigned done = 0;
    for (int spins = 0; team->in_session;) {
        const unsigned phase = team->phase;
        if (phase % 2 == 0 || phase == done) {
            wait_a_little(&spins);
            continue;
        }
        /* The leader closes a loop before it reads `joined`, so one of us sees the other. */
        team->joined++;
        if (team->phase == phase)
            take_tasks(team, worker);
        team->joined--;
        done = phase;
        spins = 0;
    }
}

static void attend(void *context, size_t worker)
{
    fv_team *team = context;
    const fenv_t callers = fv_float_enter();
    treat_denormals_as_zero();
    if (worker == 0) {
        team->lead(team->user);
        team->in_session = false;
    } else {
        help(team, (int)worker);
    }
    fv_float_leave(&callers);
}

void fv_team_session(fv_team *team, void (*lead)(void *user), void *user)
{
    team->lead = lead;
    team->user = user;
    team->in_session = true;
#ifdef FV_HAVE_PTHREADPOOL
    pthreadpool_parallelize_1d(team->pool, attend, team, (size_t)team->threads,
                               PTHREADPOOL_FLAG_YIELD_WORKERS);
#else
    attend(team, 0);
#endif
}

static void run_posted(void *context)
{
    fv_team *team = context;
    const loop posted = team->posted;
    if (posted.count == 1 || team->threads == 1) {
        for (int64_t task = 0; task < posted.count; task++)
            posted.run(posted.job, task, 0);
        return;
    }
    for (int i = 0; i < team->threads; i++) {
        share *own = &team->shares[i];
        atomic_store_explicit(&own->next, posted.count * i / team->threads, memory_order_relaxed);
        own->end = posted.count * (i + 1) / team->threads;
    }
    team->phase++;
    take_tasks(team, 0);
    team->phase++;
    for (int spins = 0; team->joined > 0;)
        wait_a_little(&spins);
}

void fv_team_loop(fv_team *team, fv_cpu_task_fn *run, const void *job, int64_t count)
{
    team->posted = (loop){run, job, count};
    if (team->in_session)
        run_posted(team);
    else
        fv_team_session(team, run_posted, team);
}

#ifdef FV_HAVE_PTHREADPOOL
/* Counts off this thread, and starts the next while any are left. So all are alive at once. */
static void *try_threads(void *count)
{
    pthread_t next;
    if (--*(int *)count > 0 && pthread_create(&next, NULL, try_threads, count) == 0)
        pthread_join(next, NULL);
    return NULL;
}

/* pthreadpool would wait for ever for a thread that the system refuses. */
static struct pthreadpool *create_pool(int threads)
{
    int refused = threads;
    try_threads(&refused);
    if (refused > 0)
        fv_log(FV_LOG_WARNING, "the system refuses %d of %d threads, so one does all the work",
               refused, threads);
    return pthreadpool_create(refused > 0 ? 1 : (size_t)threads);
}
#endif

fv_team *fv_team_create(int threads)
{
    const size_t size = sizeof(fv_team) + (size_t)threads * sizeof(share);
    fv_team *team = fv_alloc_aligned(size);
    if (!team)
        return NULL;
    memset(team, 0, size);
    team->threads = threads;
#ifdef FV_HAVE_PTHREADPOOL
    team->pool = create_pool(threads);
    if (!team->pool) {
        free(team);
        return NULL;
    }
#endif
    return team;
}

void fv_team_destroy(fv_team *team)
{
#ifdef FV_HAVE_PTHREADPOOL
    pthreadpool_destroy(team->pool);
#endif
    free(team);
}
