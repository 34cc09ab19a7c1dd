/* Placing the boxes of a graph in rows, with edges that run downwards and seldom cross. */
#ifndef CDO_TASKS_INSPECT_LAYOUT_H
#define CDO_TASKS_INSPECT_LAYOUT_H

#include "base/memory.h"

/* A box, or with no size, a point that an edge passes on its way through a row. */
typedef struct cdo_spot {
    double width, height;
    int row;
    double x, y, row_height; /* of its centre, and of its row's top */
} cdo_spot;

typedef struct cdo_link {
    int from, to;
} cdo_link;

typedef struct cdo_diagram {
    int spot_count, link_count;
    cdo_spot *spots; /* both grown with CDO_GROW */
    cdo_link *links;
    double width, height;
} cdo_diagram;

/* Takes boxes with their sizes, and links that each go to a later box, sorted by `to`. Adds points
 * after the boxes, so that every link joins two adjacent rows, and places everything. */
cdo_status cdo_diagram_arrange(cdo_diagram *diagram, cdo_pool *pool, cdo_error *err);

#endif
