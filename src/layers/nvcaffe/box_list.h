/* What DetectNet's Python layers hand to each other: for each image, 50 rows of left, top, right,
 * bottom and one more value, padded with zeros. */
#ifndef CDO_LAYERS_NVCAFFE_BOX_LIST_H
#define CDO_LAYERS_NVCAFFE_BOX_LIST_H

#include "layers/options.h"

#include <string.h>

enum { CDO_LIST_ROWS = 50, CDO_LIST_COLUMNS = 5 };

typedef struct cdo_box_list {
    float *rows;
    int64_t count; /* of the boxes added, kept or not */
} cdo_box_list;

/* Clears the list of one image in a top. */
static inline cdo_box_list cdo_box_list_start(const cdo_tensor *top, int64_t sample)
{
    float *rows = top->data + sample * CDO_LIST_ROWS * CDO_LIST_COLUMNS;
    memset(rows, 0, sizeof(float) * CDO_LIST_ROWS * CDO_LIST_COLUMNS);
    return (cdo_box_list){rows, 0};
}

static inline void cdo_box_list_add(cdo_box_list *list, const float *corners, float value)
{
    if (list->count < CDO_LIST_ROWS) {
        float *row = list->rows + list->count * CDO_LIST_COLUMNS;
        memcpy(row, corners, 4 * sizeof(float));
        row[4] = value;
    }
    list->count++;
}

/* Says that a list overflowed, unless `noted` shows that the layer has said so. */
static inline void cdo_box_list_note_overflow(const cdo_layer *layer, bool *noted)
{
    if (!*noted)
        cdo_note(layer->context->log,
                 "layer \"%s\": an image has more than %d boxes; keeping the first %d", layer->name,
                 CDO_LIST_ROWS, CDO_LIST_ROWS);
    *noted = true;
}

#endif
