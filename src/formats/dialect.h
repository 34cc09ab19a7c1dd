/* Caffe and its forks. A dialect is a set of schema rows and layer types, never a branch in the
 * engine. */
#ifndef CDO_FORMATS_DIALECT_H
#define CDO_FORMATS_DIALECT_H

#include "base/error.h"

/* Bits, so that a schema row or a layer type can name several. */
typedef enum cdo_dialect {
    CDO_DIALECT_DETECT = 0, /* not given: tell it from the file */
    CDO_BVLC = 1 << 0,
    CDO_SEGNET = 1 << 1,
    CDO_NVCAFFE = 1 << 2,
    CDO_NVCAFFE17 = 1 << 3,
    CDO_ACTION = 1 << 4,
    CDO_HIDDEN = 1 << 5,
    CDO_SSD = 1 << 6
} cdo_dialect;

enum {
    CDO_ALL_DIALECTS = (CDO_SSD << 1) - 1,
    /* In schema rows only: a field that published models add to any Caffe. */
    CDO_ADDED = CDO_SSD << 1
};

const char *cdo_dialect_name(cdo_dialect dialect);
cdo_status cdo_dialect_parse(const char *name, cdo_dialect *dialect, cdo_error *err);

#endif
