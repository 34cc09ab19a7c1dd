/* Runs the cortado program as a user would, in the working directory. */
#ifndef TESTS_SUPPORT_PROGRAM_H
#define TESTS_SUPPORT_PROGRAM_H

#include "support/testing.h"

#include <sys/types.h>

/* The texts are valid until the next run. */
typedef struct program_result {
    int exit_code;
    const char *out, *err;
} program_result;

/* run_cortado("train", "--solver", "s.prototxt"). Ending by a signal fails the test. */
#define run_cortado(...) program_wait(program_start((const char *[]){"cortado", __VA_ARGS__, NULL}))

/* `words` ends with NULL, and starts with the name that the program is to see as its own. Its
 * output goes to the files stdout.txt and stderr.txt. */
pid_t program_start(const char *const *words);
program_result program_wait(pid_t child);

/* The exit code is `code`, and stderr holds each of the strings. */
#define assert_exit(result, code, ...)                                                             \
    program_check(__FILE__, __LINE__, result, code, (const char *[]){__VA_ARGS__, NULL})
void program_check(const char *file, int line, program_result result, int code,
                   const char *const *mentions);

#endif
