/* Recognising HDF5, with or without the library. */
#include "formats/hdf5.h"

#include <string.h>

bool cdo_hdf5_recognize(const uint8_t *data, int64_t size)
{
    /* The signature may follow a user block, as in MATLAB's files. */
    for (int64_t at = 0; at + 8 <= size && at <= 1 << 16; at = at ? 2 * at : 512)
        if (memcmp(data + at, "\x89HDF\r\n\x1a\n", 8) == 0)
            return true;
    return false;
}
