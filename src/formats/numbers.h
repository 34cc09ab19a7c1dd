/* The number types that files store, and their conversion to floats. */
#ifndef CDO_FORMATS_NUMBERS_H
#define CDO_FORMATS_NUMBERS_H

#include "base/size.h"

/* The first three have NVCaffe's numbers. */
typedef enum cdo_number_type {
    CDO_F64,
    CDO_F32,
    CDO_F16,
    CDO_BF16,
    CDO_I64,
    CDO_I32,
    CDO_I16,
    CDO_I8,
    CDO_U64,
    CDO_U32,
    CDO_U16,
    CDO_U8
} cdo_number_type;

int cdo_number_bytes(cdo_number_type type);
/* From little-endian bytes of any alignment. */
void cdo_numbers_to_floats(cdo_number_type type, const uint8_t *bytes, int64_t count,
                           float *values);

#endif
