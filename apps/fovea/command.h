/* A command is one row; main.c lists them. */
#ifndef APPS_COMMAND_H
#define APPS_COMMAND_H

#include "common/flags.h"

enum {
    MAX_FLAG_GROUPS = 8
};

typedef struct command {
    const char *name;
    const char *summary;
    const char *usage;   /* what follows the name */
    const char *example; /* a whole command line */
    size_t min_operands, max_operands;
    const flag_group *groups[MAX_FLAG_GROUPS];

    /* A failure is printed for it, and exits with 2 if it is FV_ERR_ARGUMENT, else with 1. */
    fv_status (*run)(const text_list *operands, fv_error *err);
} command;

extern const command detect_command, classify_command, segment_command, pose_command, depth_command,
    matte_command, action_command, describe_command, eval_command;
extern const command run_command, bench_command, build_command, inspect_command, verify_command,
    cache_command, zoo_command;

#endif
