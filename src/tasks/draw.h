/* Boxes and captions on a BGR picture. Whatever falls outside it is left out. */
#ifndef CDO_TASKS_DRAW_H
#define CDO_TASKS_DRAW_H

#include "data/image.h"

/* `label` chooses the colour. Lines and letters grow with the picture. */
void cdo_draw_box(cdo_image *picture, cdo_rectangle box, int64_t label);
/* On a patch of that colour, above the box's corner where there is room. Letters are capitals, and
 * what the font lacks is shown as "?". */
void cdo_draw_caption(cdo_image *picture, cdo_rectangle box, int64_t label, const char *text);

#endif
