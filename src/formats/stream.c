#include "formats/stream.h"

cdo_status cdo_stream_read_all(cdo_stream stream, float *to, cdo_error *err)
{
    return stream.read(&stream, stream.count - stream.done, to, err);
}

bool cdo_pieces_next(cdo_pieces *pieces, cdo_error *err)
{
    cdo_stream *stream = &pieces->stream;
    pieces->first = stream->done;
    pieces->count = cdo_min(stream->count - stream->done, CDO_COUNT_OF(pieces->values));
    if (pieces->count == 0)
        return false;
    pieces->status = stream->read(stream, pieces->count, pieces->values, err);
    stream->done += pieces->count;
    return pieces->status == CDO_OK;
}

void cdo_stream_convert(const cdo_file *file, cdo_number_type type, const uint8_t *bytes,
                        int64_t count, bool last, float *to)
{
    int64_t size = cdo_number_bytes(type);
    while (count > 0) {
        int64_t room = CDO_FILE_WINDOW_BYTES - (int64_t)((uintptr_t)bytes % CDO_FILE_WINDOW_BYTES);
        int64_t part = cdo_min(count, cdo_ceil_div(room, size));
        cdo_numbers_to_floats(type, bytes, part, to);
        count -= part;
        if (part * size >= room || (last && count == 0))
            cdo_file_drop_pages(file, bytes, part * size);
        bytes += part * size;
        to += part;
    }
}
