/* The `param_str` of a built-in Python layer, where that is a YAML mapping or a Python dictionary
 * from names to numbers or lists of numbers:
 *
 *   'feat_stride': 16 \n'scales': !!python/tuple [4, 8, 16, 32]
 *   {'feat_stride': 16, 'ratios': (0.5, 1, 2)}
 */
#ifndef CDO_LAYERS_DETECTION_PARAM_STR_H
#define CDO_LAYERS_DETECTION_PARAM_STR_H

#include "base/error.h"

enum { CDO_MAX_NUMBERS = 64 };

typedef struct cdo_numbers {
    int count;
    double value[CDO_MAX_NUMBERS];
} cdo_numbers;

/* Checks the whole text, and replaces `numbers` with the value of `name` if it has one. */
cdo_status cdo_param_str_find(const char *text, const char *name, cdo_numbers *numbers,
                              cdo_error *err);

#endif
