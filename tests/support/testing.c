#include "support/testing.h"

#include "base/file.h"

#include <ftw.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void testing_fail(const char *file, int line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    _fail(file, line);
    abort();
}

void testing_check_refusal(const char *file, int line, cdo_status status, const cdo_error *err,
                           const char *const *mentions)
{
    if (status != CDO_BAD_INPUT)
        testing_fail(file, line, "not refused: %s", status == CDO_OK ? "accepted" : err->message);
    for (; *mentions; mentions++)
        if (!strstr(err->message, *mentions))
            testing_fail(file, line, "\"%s\" is not in: %s", *mentions, err->message);
}

void testing_check_close(const char *file, int line, const char *what, const float *got,
                         const float *want, int64_t count, double tolerance)
{
    double largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = fmax(largest, fabsf(want[i]));
    for (int64_t i = 0; i < count; i++)
        if (!(fabs((double)got[i] - want[i]) <= tolerance * largest))
            testing_fail(file, line, "%s[%" PRId64 "] = %.8g, wanted %.8g within %.2g", what, i,
                         got[i], want[i], tolerance * largest);
}

static char scratch[PATH_MAX], home[PATH_MAX];

int enter_scratch_folder(void **state)
{
    (void)state;
    const char *base = getenv("TMPDIR");
    snprintf(scratch, sizeof scratch, "%s/cortado-test-XXXXXX", base ? base : "/tmp");
    return getcwd(home, sizeof home) && mkdtemp(scratch) ? chdir(scratch) : -1;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

int leave_scratch_folder(void **state)
{
    (void)state;
    return chdir(home) == 0 ? nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS) : -1;
}

void write_bytes(const char *path, const void *data, int64_t size)
{
    cdo_error err;
    assert_ok(cdo_make_parent_folders(path, &err));
    FILE *file = fopen(path, "wb");
    if (!file)
        fail_now("cannot write %s", path);
    size_t written = size > 0 ? fwrite(data, 1, (size_t)size, file) : 0;
    assert_int_equal(fclose(file), 0);
    assert_int_equal(written, size);
}

void write_text(const char *path, const char *text)
{
    write_bytes(path, text, (int64_t)strlen(text));
}
