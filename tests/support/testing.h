/* cmocka, and the assertions and scratch files that every test uses. */
#ifndef TESTS_SUPPORT_TESTING_H
#define TESTS_SUPPORT_TESTING_H

#include "base/error.h"
#include "base/size.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Ends the test. Unlike cmocka's fail_msg, compilers and analysers know that it does not return. */
#define fail_now(...) testing_fail(__FILE__, __LINE__, __VA_ARGS__)
_Noreturn void testing_fail(const char *file, int line, const char *format, ...) CDO_PRINTF(3, 4);

/* Both expect a `cdo_error err` in scope. */
#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if ((call) != CDO_OK)                                                                      \
            fail_now("%s", err.message);                                                           \
    } while (0)
/* The call gives CDO_BAD_INPUT, with a message that holds each of the strings. */
#define assert_refused(call, ...)                                                                  \
    testing_check_refusal(__FILE__, __LINE__, call, &err, (const char *[]){__VA_ARGS__, NULL})

void testing_check_refusal(const char *file, int line, cdo_status status, const cdo_error *err,
                           const char *const *mentions);

/* max|got - want| <= tolerance * max|want|, with no NaN. */
#define assert_close(what, got, want, count, tolerance)                                            \
    testing_check_close(__FILE__, __LINE__, what, got, want, count, tolerance)

void testing_check_close(const char *file, int line, const char *what, const float *got,
                         const float *want, int64_t count, double tolerance);

/* A cmocka setup and teardown: the test runs in a new, empty working directory. */
int enter_scratch_folder(void **state);
int leave_scratch_folder(void **state);
#define scratch_test(function)                                                                     \
    cmocka_unit_test_setup_teardown(function, enter_scratch_folder, leave_scratch_folder)

void write_bytes(const char *path, const void *data, int64_t size);
void write_text(const char *path, const char *text);

#endif
