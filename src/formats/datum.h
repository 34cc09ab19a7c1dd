/* Caffe's Datum: one record of a database. Nothing here allocates, and any thread may call it. */
#ifndef CDO_FORMATS_DATUM_H
#define CDO_FORMATS_DATUM_H

#include "base/error.h"
#include "base/size.h"

typedef struct cdo_datum {
    int64_t channels, height, width, label;
    bool has_label;
    bool encoded;        /* `data` is an image file, and the three sizes may be 0 */
    const uint8_t *data; /* planar pixels or that file; points into the record after parsing */
    int64_t data_bytes;
    int64_t float_count;
    const float *floats; /* to write; after parsing, use cdo_datum_read_floats */

    const uint8_t *record; /* set by parsing */
    int64_t record_bytes;
} cdo_datum;

/* Checks that a record that is not encoded has channels x height x width values, at least 1, in
 * `data` or, if that is empty, as floats. The message does not say which record it was. */
cdo_status cdo_datum_parse(const void *record, int64_t bytes, cdo_datum *datum, cdo_error *err);
/* Copies the `float_count` floats of a parsed record. */
void cdo_datum_read_floats(const cdo_datum *datum, float *values);

/* Writes the record to `out` and returns its size; with `out` NULL, only returns the size. The
 * sizes are left out if all three are 0, and the label unless `has_label`. */
int64_t cdo_datum_serialize(const cdo_datum *datum, uint8_t *out);

#endif
