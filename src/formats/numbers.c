#include "formats/numbers.h"

#include <math.h>
#include <string.h>

int cdo_number_bytes(cdo_number_type type)
{
    static const int bytes[] = {
        [CDO_F64] = 8, [CDO_F32] = 4, [CDO_F16] = 2, [CDO_BF16] = 2, [CDO_I64] = 8, [CDO_I32] = 4,
        [CDO_I16] = 2, [CDO_I8] = 1,  [CDO_U64] = 8, [CDO_U32] = 4,  [CDO_U16] = 2, [CDO_U8] = 1};
    return bytes[type];
}

static float from_half(uint64_t bits)
{
    int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    float size =
        exponent ? ldexpf((float)(1024 + fraction), exponent - 25) : (float)fraction * 0x1p-24f;
    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

static float from_bits(cdo_number_type type, uint64_t bits)
{
    switch (type) {
    case CDO_F64:
        return (float)(union {
                   uint64_t bits;
                   double value;
               }){bits}
            .value;
    case CDO_F16:
        return from_half(bits);
    case CDO_BF16:
        return (union {
                   uint32_t bits;
                   float value;
               }){(uint32_t)bits << 16}
            .value;
    case CDO_I64:
        return (float)(int64_t)bits;
    case CDO_I32:
        return (float)(int32_t)bits;
    case CDO_I16:
        return (int16_t)bits;
    case CDO_I8:
        return (int8_t)bits;
    default:
        return (float)bits;
    }
}

void cdo_numbers_to_floats(cdo_number_type type, const uint8_t *bytes, int64_t count, float *values)
{
    size_t size = (size_t)cdo_number_bytes(type);
    if (type == CDO_F32 && count > 0)
        memcpy(values, bytes, (size_t)count * size);
    for (int64_t i = 0; type != CDO_F32 && i < count; i++, bytes += size) {
        uint64_t bits = 0;
        memcpy(&bits, bytes, size);
        values[i] = from_bits(type, bits);
    }
}
