/* What the operating system says of the processor. */
#ifndef FV_CPU_MACHINE_H
#define FV_CPU_MACHINE_H

#include <stddef.h>

/* The cores that this process may keep busy: its affinity, within its control groups' quotas. */
int fv_cpu_usable_cores(void);

/*
 * The tightest CPU quota, in cores rounded up, on the groups listed in the file `membership` and
 * on their ancestors, with hierarchies mounted under `root`. INT_MAX if there is none.
 */
int fv_cpu_quota(const char *membership, const char *root);

/* Such as "AMD EPYC 7763". */
void fv_cpu_model(char *name, size_t size);

#endif
