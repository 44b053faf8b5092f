/*
 * The threads of a stream. A network is hundreds of short parallel loops, and a barrier would
 * stall each of them whenever the system has parked a thread. So the helpers are woken once for a
 * whole session: the caller leads and posts loops, they take what tasks they can, and a loop waits
 * only for tasks that were taken. Between sessions they sleep.
 */
#ifndef FV_CPU_TEAM_H
#define FV_CPU_TEAM_H

#include "cpu/device.h"

typedef struct fv_team fv_team;

/* NULL when out of memory. If the system refuses threads, it warns and does without them. */
fv_team *fv_team_create(int threads);
void fv_team_destroy(fv_team *team);

/* Calls `lead` with the team awake and denormals flushed, and then restores the float state. */
void fv_team_session(fv_team *team, void (*lead)(void *user), void *user);

/* As fv_cpu_parallel(). Outside a session it holds one of its own. */
void fv_team_loop(fv_team *team, fv_cpu_task_fn *run, const void *job, int64_t count);

#endif
