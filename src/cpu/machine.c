#include "cpu/machine.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"

/* Up to two numbers from the start of a file. Those that it lacks, or gives as "max", are 0. */
static void read_numbers(const char *folder, const char *name, int64_t numbers[2])
{
    char path[PATH_MAX + 32], line[64] = "", *rest;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(line, sizeof line, file))
            line[0] = '\0';
        fclose(file);
    }
    numbers[0] = strtoll(line, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

static int64_t group_quota(const char *folder)
{
    int64_t limit[3]; /* the quota, then its period */
    read_numbers(folder, "cpu.max", limit);
    if (limit[0] <= 0) {
        read_numbers(folder, "cpu.cfs_quota_us", limit);
        read_numbers(folder, "cpu.cfs_period_us", limit + 1);
    }
    return limit[0] > 0 && limit[1] > 0 ? fv_div_up(limit[0], limit[1]) : INT_MAX;
}

int fv_cpu_quota(const char *membership, const char *root)
{
    FILE *file = fopen(membership, "re");
    if (!file)
        return INT_MAX;
    int64_t cores = INT_MAX;
    /* A line is "ID:CONTROLLERS:/PATH"; version 2 has one, with no controllers. */
    for (char line[PATH_MAX / 2]; fgets(line, sizeof line, file);) {
        char *rest = line, folder[PATH_MAX];
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (!rest)
            continue;
        snprintf(folder, sizeof folder, "%s/%s%s", root, controllers, strsep(&rest, "\n"));
        /* A container often sees its own group at the top of the mount, so try every level. */
        for (char *end = strchr(folder, '\0'); end > folder + strlen(root);
             end = strrchr(folder, '/')) {
            *end = '\0';
            cores = fv_min(cores, group_quota(folder));
        }
    }
    fclose(file);
    return (int)cores;
}

int fv_cpu_usable_cores(void)
{
    cpu_set_t allowed;
    const int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                              ? CPU_COUNT(&allowed)
                              : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)fv_clamp(cores, 1, fv_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup"));
}

void fv_cpu_model(char *name, size_t size)
{
    snprintf(name, size, "CPU");
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;
    for (char line[256], value[128]; fgets(line, sizeof line, file);) {
        const bool is_arm = sscanf(line, "CPU part : %127[^\n]", value) == 1;
        if (is_arm || sscanf(line, "model name : %127[^\n]", value) == 1) {
            snprintf(name, size, "%s%s", is_arm ? "Arm part " : "", value);
            break;
        }
    }
    fclose(file);
}
