#include "layers/detection/boxes.h"

#include <math.h>

cdo_box cdo_box_adjust(cdo_box box, const float *shift)
{
    float width = box.right - box.left, height = box.bottom - box.top;
    return cdo_box_around((box.left + box.right) / 2 + shift[0] * width,
                          (box.top + box.bottom) / 2 + shift[1] * height, expf(shift[2]) * width,
                          expf(shift[3]) * height);
}

static float lesser(float a, float b)
{
    return a < b ? a : b;
}

static float greater(float a, float b)
{
    return a > b ? a : b;
}

cdo_box cdo_box_clip(cdo_box box, float right, float bottom)
{
    return (cdo_box){greater(0, lesser(right, box.left)), greater(0, lesser(bottom, box.top)),
                     greater(0, lesser(right, box.right)), greater(0, lesser(bottom, box.bottom))};
}

static float area(cdo_box box, float edge)
{
    return (box.right - box.left + edge) * (box.bottom - box.top + edge);
}

bool cdo_box_overlaps(cdo_box box, const cdo_box *others, int64_t count, float edge, float limit)
{
    for (int64_t i = 0; i < count; i++) {
        cdo_box other = others[i];
        float width = lesser(box.right, other.right) - greater(box.left, other.left) + edge;
        float height = lesser(box.bottom, other.bottom) - greater(box.top, other.top) + edge;
        if (width <= 0 || height <= 0)
            continue;
        float shared = width * height;
        if (shared / (area(box, edge) + area(other, edge) - shared) > limit)
            return true;
    }
    return false;
}
