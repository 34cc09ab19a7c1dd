/* Image files and databases for tests to read. */
#ifndef TESTS_SUPPORT_PICTURES_H
#define TESTS_SUPPORT_PICTURES_H

#include "data/database.h"
#include "data/image.h"
#include "support/testing.h"

/* A value that tells its picture and place apart from their neighbours. */
uint8_t pattern_at(int number, int64_t channel, int64_t y, int64_t x);
cdo_image make_pattern(int number, int64_t height, int64_t width, int64_t channels);
/* A PNG, or a JPEG if the name says so. */
void write_pattern(const char *path, int number, int64_t height, int64_t width, int64_t channels);
void write_grey(const char *path, int64_t height, int64_t width, const uint8_t *pixels);

/* Record i has the key "key_0000i", the label i % 10 and pattern i as raw bytes. */
void write_database(const char *path, cdo_database_kind kind, int count, int64_t channels,
                    int64_t height, int64_t width);

/* The caller releases it. */
cdo_buffer read_whole(const char *path);

#endif
