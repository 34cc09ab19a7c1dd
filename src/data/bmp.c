/* Windows and OS/2 bitmaps: palettes, run lengths, and 16, 24 or 32 bits a pixel. */
#include "data/codec.h"

#include <string.h>

enum { FILE_HEADER_BYTES = 14, CORE_HEADER_BYTES = 12, INFO_HEADER_BYTES = 40 };
enum { PLAIN, RUNS_OF_8, RUNS_OF_4, BIT_FIELDS };

typedef struct bitmap {
    const uint8_t *data;
    int64_t size, pixels_at, palette_at;
    int64_t height, width, colours;
    bool top_down;
    int bits, compression, colour_bytes;
    uint32_t masks[3]; /* BGR */
} bitmap;

static int64_t field(const bitmap *b, int64_t offset, int size)
{
    return (int64_t)cdo_unpack(b->data + offset, size, false);
}

static cdo_status read_header(bitmap *b, cdo_error *err)
{
    if (b->size < FILE_HEADER_BYTES + CORE_HEADER_BYTES)
        return cdo_refuse_cut_image(err, "BMP");
    int64_t header_bytes = field(b, 14, 4);
    b->pixels_at = field(b, 10, 4);
    b->palette_at = FILE_HEADER_BYTES + header_bytes;
    if (header_bytes == CORE_HEADER_BYTES) {
        b->width = field(b, 18, 2);
        b->height = field(b, 20, 2);
        b->bits = (int)field(b, 24, 2);
        b->colour_bytes = 3;
        return CDO_OK;
    }
    if (header_bytes < INFO_HEADER_BYTES || header_bytes > 124)
        return cdo_refuse_damaged_image(err, "BMP", "unknown header");
    if (b->size < b->palette_at)
        return cdo_refuse_cut_image(err, "BMP");
    int64_t height = (int32_t)field(b, 22, 4);
    b->width = (int32_t)field(b, 18, 4);
    b->top_down = height < 0;
    b->height = b->top_down ? -height : height;
    b->bits = (int)field(b, 28, 2);
    b->compression = (int)cdo_min(field(b, 30, 4), BIT_FIELDS + 1);
    b->colours = field(b, 46, 4);
    b->colour_bytes = 4;
    return CDO_OK;
}

static bool is_supported(const bitmap *b)
{
    bool packed = b->bits == 16 || b->bits == 32;
    if (b->compression == PLAIN)
        return packed || b->bits == 24 || b->bits == 8 || b->bits == 4 || b->bits == 1;
    return (b->compression == BIT_FIELDS && packed) ||
           (b->compression == RUNS_OF_8 && b->bits == 8) ||
           (b->compression == RUNS_OF_4 && b->bits == 4);
}

static cdo_status read_colours(bitmap *b, cdo_raster *raster, cdo_error *err)
{
    enum { MASKS_AT = FILE_HEADER_BYTES + INFO_HEADER_BYTES }; /* red, green, blue */
    if (b->bits <= 8) {
        int64_t most = 1 << b->bits;
        raster->palette_size = (int)(b->colours ? cdo_min(b->colours, most) : most);
    }
    if (b->palette_at + raster->palette_size * b->colour_bytes > b->size ||
        (b->compression == BIT_FIELDS && MASKS_AT + 12 > b->size))
        return cdo_refuse_cut_image(err, "BMP");
    for (int i = 0; i < raster->palette_size; i++)
        memcpy(raster->palette[i], b->data + b->palette_at + i * b->colour_bytes, 3);
    for (int c = 0; c < 3; c++) {
        b->masks[c] = b->compression == BIT_FIELDS ? (uint32_t)field(b, MASKS_AT + 8 - 4 * c, 4)
                      : b->bits == 16              ? 0x1fu << 5 * c
                                                   : 0xffu << 8 * c;
        if (!b->masks[c])
            return cdo_refuse_damaged_image(err, "BMP", "a colour has no bits");
    }
    return CDO_OK;
}

static uint8_t *row_of(const bitmap *b, const cdo_image *image, int64_t stored)
{
    int64_t y = b->top_down ? stored : b->height - 1 - stored;
    return image->pixels.data + y * image->width * image->channels;
}

static uint8_t index_at(const uint8_t *bytes, int64_t x, int bits)
{
    return (uint8_t)(bytes[x * bits / 8] >> (8 - bits - x * bits % 8) & ((1 << bits) - 1));
}

static void unpack_row(const bitmap *b, const uint8_t *from, uint8_t *to)
{
    if (b->bits == 24) {
        memcpy(to, from, (size_t)b->width * 3);
        return;
    }
    for (int64_t x = 0; b->bits <= 8 && x < b->width; x++)
        to[x] = index_at(from, x, b->bits);
    for (int64_t x = 0; b->bits > 8 && x < b->width; x++) {
        uint64_t pixel = cdo_unpack(from + x * b->bits / 8, b->bits / 8, false);
        for (int c = 0; c < 3; c++) /* a field's top bit becomes the byte's, as in OpenCV */
            *to++ = (uint8_t)((pixel & b->masks[c]) << __builtin_clz(b->masks[c]) >> 24);
    }
}

/* Pairs of count and index. A count of 0 escapes: 0 ends the row, 1 the image, 2 jumps, and more
 * announces that many indices, padded to an even number of bytes. */
static cdo_status read_runs(const bitmap *b, const cdo_image *image, cdo_error *err)
{
    memset(image->pixels.data, 0, (size_t)image->pixels.size);
    for (int64_t at = b->pixels_at, x = 0, y = 0; y < b->height;) {
        if (at + 2 > b->size)
            return y == b->height - 1 && x >= b->width ? CDO_OK : cdo_refuse_cut_image(err, "BMP");
        const uint8_t *pair = b->data + at;
        int run = pair[0], code = run ? -1 : pair[1];
        at += 2 + (code == 2 ? 2 : code > 2 ? cdo_ceil_div(code * b->bits, 16) * 2 : 0);
        if (at > b->size)
            return cdo_refuse_cut_image(err, "BMP");
        if (code == 1)
            break;
        if (code == 0 || code == 2) {
            x = code ? x + pair[2] : 0;
            y += code ? pair[3] : 1;
            continue;
        }
        for (int i = 0; i < (run ? run : code) && x < b->width; i++, x++)
            row_of(b, image, y)[x] = run ? index_at(pair + 1, i % (8 / b->bits), b->bits)
                                         : index_at(pair + 2, i, b->bits);
    }
    return CDO_OK;
}

cdo_status cdo_bmp_decode(cdo_raster *raster, const uint8_t *data, int64_t size, cdo_error *err)
{
    bitmap b = {.data = data, .size = size};
    CDO_TRY(read_header(&b, err));
    if (!is_supported(&b))
        return cdo_refuse(err, "this kind of BMP (%d bits, compression %d) is not read; use PNG",
                          b.bits, b.compression);
    CDO_TRY(read_colours(&b, raster, err));
    CDO_TRY(cdo_raster_reset(raster, b.height, b.width, b.bits <= 8 ? 1 : 3, 255, err));
    if (b.compression == RUNS_OF_8 || b.compression == RUNS_OF_4)
        return read_runs(&b, raster->image, err);
    int64_t row_bytes = cdo_ceil_div(b.width * b.bits, 8), pitch = cdo_round_up(row_bytes, 4);
    if (b.pixels_at + (b.height - 1) * pitch + row_bytes > size)
        return cdo_refuse_cut_image(err, "BMP");
    for (int64_t y = 0; y < b.height; y++)
        unpack_row(&b, data + b.pixels_at + y * pitch, row_of(&b, raster->image, y));
    return CDO_OK;
}
