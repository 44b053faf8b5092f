/* cmocka, with the headers that it needs first, and checks on statuses. */
#ifndef FV_TESTS_UNIT_H
#define FV_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/error.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* `call` passes `&err`, which these declare. */
#define assert_ok(call)                  \
    do {                                 \
        fv_error err = {0};              \
        if ((call) != FV_OK)             \
            fail_msg("%s", err.message); \
    } while (0)

#define assert_fails(call, status, words)                          \
    do {                                                           \
        fv_error err = {0};                                        \
        assert_int_equal(call, status);                            \
        if (!strstr(err.message, words))                           \
            fail_msg("\"%s\" lacks \"%s\"", err.message, (words)); \
    } while (0)

#endif
