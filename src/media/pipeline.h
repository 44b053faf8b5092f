/*
 * Each source fills its own queue. Workers take batches from the queues of their device's streams
 * (workers.c), and a thread for each stream draws and writes its frames in order (delivery.c).
 */
#ifndef FV_MEDIA_PIPELINE_H
#define FV_MEDIA_PIPELINE_H

#include "base/memory.h"
#include "media/sink.h"
#include "media/source.h"
#include "media/thread.h"
#include "tasks/task.h"

typedef struct fv_crew fv_crew;

/* One stream. */
typedef struct fv_lane {
    fv_crew *crew;
    int index;
    fv_source *source;
    fv_sink **sinks;
    size_t sink_count;
    bool is_paced; /* a file that someone watches */
    fv_thread thread;

    /* The pipeline's lock guards these. */
    pthread_cond_t changed;
    fv_parcel_queue under_way; /* from the start of their batch until they are delivered */
    int running;               /* of those, how many are in a batch now */
    fv_history *history;
    fv_stream_stats stats; /* what the source knows is filled in on demand */
    double period, last_delivery;
} fv_lane;

/* The workers of one device, and the streams that they serve. */
struct fv_crew {
    fv_pipeline *pipeline;
    fv_task *task;   /* never run, only cloned; the lock guards its description */
    bool has_memory; /* results depend on earlier frames, so a stream is in one batch at a time */
    fv_lane **lanes;
    int lane_count;
    int batch;
    int room; /* for frames under way, in each lane */
    bool has_live_lane;
    fv_thread *workers;
    int worker_count;

    pthread_cond_t changed;
    int next_lane; /* whose turn it is */
};

struct fv_pipeline {
    fv_pipeline_options options;
    fv_crew *crews;
    int crew_count;
    fv_lane **lanes;
    int lane_count;
    bool has_started;
    fv_arena arena;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    int open_lanes;
    bool is_stopping;
    fv_error failure; /* if its status is set, frames are thrown away */
};

/* The threads' functions, which take an fv_crew and an fv_lane. */
void *fv_crew_work(void *user);
void *fv_lane_deliver(void *user);

/* As fv_task_set(), from the next batch on. Any thread may call it. */
fv_status fv_pipeline_set(fv_pipeline *pipeline, const char *key, const char *value, fv_error *err);

/* Stops the pipeline, and keeps its first failure. The lock must not be held. */
void fv_pipeline_fail(fv_pipeline *pipeline, const fv_error *failure);

/* The least score in force. Any thread may ask. */
double fv_pipeline_threshold(fv_pipeline *pipeline);

#endif
