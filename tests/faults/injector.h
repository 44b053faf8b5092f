/* Stands in for malloc() and its kin, in our code and in every library's, and makes them fail. */
#ifndef FV_TESTS_FAULTS_INJECTOR_H
#define FV_TESTS_FAULTS_INJECTOR_H

#include "unit/unit.h"

/* It frees all that it makes, and checks its own results when it succeeds. */
typedef fv_status fault_job(void *user, fv_error *err);

/*
 * Runs `job` with its first allocation failing, then with its second, and so on. The test fails
 * unless each run gives FV_ERR_MEMORY or succeeds, and leaks nothing. Returns how many it made.
 * FAIL_ONLY=N in the environment picks one run, for a debugger.
 */
long fail_each_allocation(fault_job *job, void *user);

#endif
