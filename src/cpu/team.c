#include "cpu/team.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/float_state.h"
#include "base/log.h"

/* A waiting thread spins this often, some microseconds, before it starts to offer its core. */
enum {
    PATIENT_SPINS = 256
};

/* The states of a team. Helpers sleep on the word that holds it. */
enum {
    ASLEEP,
    IN_SESSION,
    DISBANDED,
};

/* A worker, and the tasks that it starts with. Worker 0 is whichever thread leads. */
typedef struct share {
    alignas(FV_ALIGNMENT) _Atomic int64_t next;
    int64_t end;
    fv_team *team;
    pthread_t thread;
} share;

typedef struct loop {
    fv_cpu_task_fn *run;
    const void *job;
    int64_t count;
} loop;

struct fv_team {
    int threads; /* that loops are shared out for */
    int helpers; /* that the system granted; the shares of the rest are there for the taking */
    loop posted;

    atomic_int state;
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
    for (int spins = 0; team->state == IN_SESSION;) {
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

static void *serve(void *own)
{
    fv_team *team = ((share *)own)->team;
    fv_float_enter();
    treat_denormals_as_zero();
    while (team->state != DISBANDED) {
        syscall(SYS_futex, &team->state, FUTEX_WAIT_PRIVATE, ASLEEP, NULL);
        help(team, (int)((share *)own - team->shares));
    }
    return NULL;
}

/* A condition variable would wake the helpers only to queue them for its mutex. */
static void rouse(fv_team *team, int state)
{
    team->state = state;
    if (team->helpers > 0)
        syscall(SYS_futex, &team->state, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void fv_team_session(fv_team *team, void (*lead)(void *user), void *user)
{
    rouse(team, IN_SESSION);
    FV_DEFAULT_FLOAT_STATE;
    treat_denormals_as_zero();
    lead(user);
    team->state = ASLEEP;
}

static void run_posted(void *context)
{
    fv_team *team = context;
    const loop posted = team->posted;
    if (posted.count == 1 || team->helpers == 0) {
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
    if (team->state == IN_SESSION)
        run_posted(team);
    else
        fv_team_session(team, run_posted, team);
}

fv_team *fv_team_create(int threads)
{
    const size_t size = sizeof(fv_team) + (size_t)threads * sizeof(share);
    fv_team *team = fv_alloc_aligned(size);
    if (!team)
        return NULL;
    memset(team, 0, size);
    team->threads = threads;
    for (share *own = team->shares + 1; own < team->shares + threads; own++, team->helpers++) {
        own->team = team;
        if (pthread_create(&own->thread, NULL, serve, own) != 0) {
            fv_log(FV_LOG_WARNING, "the system grants only %d of %d threads", team->helpers + 1,
                   threads);
            break;
        }
    }
    return team;
}

void fv_team_destroy(fv_team *team)
{
    rouse(team, DISBANDED);
    for (int i = 1; i <= team->helpers; i++)
        pthread_join(team->shares[i].thread, NULL);
    free(team);
}
