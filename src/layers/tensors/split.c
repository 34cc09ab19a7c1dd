/* Split: every top is the bottom. */
#include "layers/layer.h"

const cdo_layer_type cdo_layer_split = {
    .name = "Split",
    .summary = "Gives the bottom several names.",
    .bottoms = {1, 1},
    .tops = {1, CDO_ANY_NUMBER},
    .traits = CDO_COPIES | CDO_PER_SAMPLE,
};
