#include "support/program.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KEPT_BYTES = 1 << 20 };

pid_t program_start(const char *const *words)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    int flags = O_WRONLY | O_CREAT | O_TRUNC;
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "stdout.txt", flags, 0666);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "stderr.txt", flags, 0666);
    pid_t child;
    int failure = posix_spawn(&child, CORTADO_PROGRAM, &files, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&files);
    if (failure)
        fail_now("cannot start %s: %s", CORTADO_PROGRAM, strerror(failure));
    return child;
}

/* Keeps the end of a longer file. */
static const char *read_output(const char *path, char text[KEPT_BYTES])
{
    FILE *stream = fopen(path, "rb");
    if (!stream)
        fail_now("cannot read %s", path);
    if (fseek(stream, -(KEPT_BYTES - 1), SEEK_END) != 0)
        rewind(stream);
    text[fread(text, 1, KEPT_BYTES - 1, stream)] = '\0';
    fclose(stream);
    return text;
}

program_result program_wait(pid_t child)
{
    static char out[KEPT_BYTES], err[KEPT_BYTES];
    int status;
    if (waitpid(child, &status, 0) != child)
        fail_now("lost the program's process");
    program_result result = {WEXITSTATUS(status), read_output("stdout.txt", out),
                             read_output("stderr.txt", err)};
    /* A sanitizer exits with 1, which the program also may. */
    if (!WIFEXITED(status) || strstr(err, "Sanitizer") || strstr(err, "runtime error:"))
        fail_now("the program crashed (wait status %d):\n%s", status, err);
    return result;
}

void program_check(const char *file, int line, program_result result, int code,
                   const char *const *mentions)
{
    if (result.exit_code != code)
        testing_fail(file, line, "exit code %d, wanted %d:\n%s", result.exit_code, code,
                     result.err);
    const char *text = code == 0 ? result.err : strstr(result.err, "error: ");
    for (; *mentions; mentions++)
        if (!text || !strstr(text, *mentions))
            testing_fail(file, line, "no \"%s\" in:\n%s", *mentions, result.err);
}
