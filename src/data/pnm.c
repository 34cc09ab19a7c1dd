/* Netpbm's PBM, PGM and PPM, as text (P1 to P3) or binary (P4 to P6). */
#include "data/codec.h"

#include <string.h>

static const char format[] = "PPM, PGM or PBM file";

typedef struct cursor {
    const uint8_t *next, *end;
} cursor;

static bool is_digit(uint8_t c)
{
    return c >= '0' && c <= '9';
}

/* Up to `digits` digits, after any spaces and comments. */
static cdo_status read_number(cursor *c, int digits, int64_t *value, cdo_error *err)
{
    for (bool comment = false; c->next < c->end; c->next++) {
        comment = *c->next == '#' || (comment && *c->next != '\n' && *c->next != '\r');
        if (!comment && *c->next > ' ')
            break;
    }
    if (c->next == c->end)
        return cdo_refuse_cut_image(err, format);
    if (!is_digit(*c->next))
        return cdo_refuse_damaged_image(err, format, "text where a number belongs");
    for (*value = 0; digits > 0 && c->next < c->end && is_digit(*c->next); digits--)
        *value = cdo_size_add(cdo_size_mul(*value, 10), *c->next++ - '0');
    return CDO_OK;
}

static cdo_status read_text(cursor *c, const cdo_raster *raster, bool bilevel, cdo_error *err)
{
    const cdo_buffer *pixels = &raster->image->pixels;
    for (int64_t at = 0, value; at < pixels->size;) {
        CDO_TRY(read_number(c, bilevel ? 1 : INT32_MAX, &value, err));
        value = bilevel ? !value : cdo_min(value, raster->max_value);
        if (raster->max_value > 255)
            pixels->data[at++] = (uint8_t)(value >> 8);
        pixels->data[at++] = (uint8_t)value;
    }
    return CDO_OK;
}

/* One space follows the header. In a bilevel file, 1 is black. */
static cdo_status read_binary(const cursor *c, const cdo_image *image, bool bilevel, cdo_error *err)
{
    int64_t pitch = bilevel ? cdo_ceil_div(image->width, 8) : image->width * image->channels;
    int64_t left = c->end - c->next, needed = image->height * pitch;
    if (left < 1 + needed)
        return cdo_refuse_cut_image(err, format);
    bool crlf = left == 2 + needed && c->next[0] == '\r' && c->next[1] == '\n';
    const uint8_t *from = c->next + 1 + crlf;
    if (!bilevel)
        memcpy(image->pixels.data, from, (size_t)needed);
    for (int64_t y = 0; bilevel && y < image->height; y++)
        for (int64_t x = 0; x < image->width; x++)
            image->pixels.data[y * image->width + x] = !(from[y * pitch + x / 8] << x % 8 & 0x80);
    return CDO_OK;
}

cdo_status cdo_pnm_decode(cdo_raster *raster, const uint8_t *data, int64_t size, cdo_error *err)
{
    cursor c = {data + 2, data + size};
    int kind = data[1] - '0';
    bool bilevel = kind % 3 == 1, colour = kind % 3 == 0;
    int64_t width, height, max_value = 1;
    CDO_TRY(read_number(&c, INT32_MAX, &width, err));
    CDO_TRY(read_number(&c, INT32_MAX, &height, err));
    if (!bilevel)
        CDO_TRY(read_number(&c, INT32_MAX, &max_value, err));
    if (max_value < 1 || max_value > 65535)
        return cdo_refuse_damaged_image(err, format, "its largest value is not 1 to 65535");
    CDO_TRY(cdo_raster_reset(raster, height, width, colour ? 3 : 1, (int)max_value, err));
    CDO_TRY(kind <= 3 ? read_text(&c, raster, bilevel, err)
                      : read_binary(&c, raster->image, bilevel, err));
    if (colour)
        cdo_swap_red_and_blue(raster->image, raster->image->channels / 3);
    return CDO_OK;
}
