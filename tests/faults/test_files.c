/* Files appear whole or not at all, whatever fails while they are written. */
#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "faults/injector.h"

static char folder[] = "/dev/shm/fovea-files-XXXXXX", path[64];

static void assert_only_file_holds(const char *text)
{
    DIR *listing = opendir(folder);
    int entries = 0;
    while (readdir(listing))
        entries++;
    closedir(listing);
    assert_int_equal(entries, 3); /* with . and .. */

    fv_bytes bytes;
    assert_ok(fv_file_read(path, &fv_limit_text_bytes, &bytes, &err));
    assert_string_equal((char *)bytes.data, text);
    free(bytes.data);
}

static fv_status write_and_read(void *user, fv_error *err)
{
    (void)user;
    fv_bytes bytes;
    FV_TRY(fv_file_write(path, "new", 3, err));
    FV_TRY(fv_file_read(path, &fv_limit_text_bytes, &bytes, err));
    assert_int_equal(bytes.size, 3);
    free(bytes.data);
    return FV_OK;
}

TEST(any_allocation_may_fail)
{
    fail_each_allocation(write_and_read, NULL);
    assert_only_file_holds("new");
}

TEST(a_killed_writer_leaves_the_old_file_and_no_other)
{
    if (fork() == 0) {
        fv_file_writer writer;
        if (fv_file_begin(path, &writer, NULL) == FV_OK && fputs("half", writer.stream) >= 0 &&
            fflush(writer.stream) == 0)
            raise(SIGKILL);
        _exit(1);
    }
    int outcome;
    wait(&outcome);
    assert_true(WIFSIGNALED(outcome));
    assert_only_file_holds("old");
}

TEST(a_write_that_does_not_fit_leaves_the_old_file)
{
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, usual.rlim_max});
    const fv_status status = fv_file_write(path, "too long", 8, NULL);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_int_equal(status, FV_ERR_IO);
    assert_only_file_holds("old");
    assert_fails(fv_file_write("/dev/full", "x", 1, &err), FV_ERR_IO, "No space left");
}

TEST(a_private_file_stays_private)
{
    struct stat info;
    assert_int_equal(chmod(path, 0600), 0);
    assert_ok(fv_file_write(path, "new", 3, &err));
    assert_int_equal(stat(path, &info), 0);
    assert_int_equal(info.st_mode & ACCESSPERMS, 0600);
}

TEST(an_endless_device_is_not_read)
{
    fv_bytes bytes;
    assert_fails(fv_file_read("/dev/zero", &fv_limit_model_bytes, &bytes, &err), FV_ERR_IO,
                 "it is a device");
}

static int write_old(void **state)
{
    (void)state;
    unlink(path);
    return fv_file_write(path, "old", 3, NULL);
}

int main(void)
{
    if (!mkdtemp(folder))
        return 1;
    snprintf(path, sizeof path, "%s/file", folder);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(any_allocation_may_fail, write_old),
        cmocka_unit_test_setup(a_killed_writer_leaves_the_old_file_and_no_other, write_old),
        cmocka_unit_test_setup(a_write_that_does_not_fit_leaves_the_old_file, write_old),
        cmocka_unit_test_setup(a_private_file_stays_private, write_old),
        cmocka_unit_test(an_endless_device_is_not_read),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    rmdir(folder);
    return failures;
}
