/*
 * Fails each allocation of some jobs on models in files, which tests/test_faults_engine.py writes.
 *
 *     fail_models load,run,tune,save,calibrate,report MODEL...
 */
#include <stdio.h>
#include <stdlib.h>

#include "faults/model_jobs.h"

static const char *job_names;

static void ignore(void *user, fv_log_level level, const char *message)
{
    (void)user, (void)level, (void)message;
}

TEST(fail_jobs)
{
    subject s = {.path = *state};
    assert_ok(fv_model_load(s.path, NULL, &s.model, &err));
    print_message("%ld allocations\n", fail_model_jobs(&s, job_names));
    fv_model_destroy(s.model);
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: fail_models JOBS MODEL...\n", stderr);
        return 2;
    }
    job_names = argv[1];
    fv_set_log(ignore, NULL);
    int failures = 0;
    for (int i = 2; i < argc; i++) {
        const struct CMUnitTest tests[] = {{argv[i], fail_jobs, .initial_state = argv[i]}};
        failures += cmocka_run_group_tests(tests, NULL, NULL);
    }
    return failures > 0;
}
