/* Drawings of a net. Layers that work in place are stacked in the box of the layer before. */
#ifndef CDO_TASKS_INSPECT_DRAWING_H
#define CDO_TASKS_INSPECT_DRAWING_H

#include "tasks/inspect/survey.h"

/* One file, with no script and no link to another. */
cdo_status cdo_draw_svg(const cdo_survey *survey, const char *path, cdo_error *err);
/* For Graphviz. */
cdo_status cdo_draw_dot(const cdo_survey *survey, const char *path, cdo_error *err);

#endif
