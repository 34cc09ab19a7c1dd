/* The softmax, for the losses that apply one themselves. */
#ifndef CDO_LAYERS_ACTIVATIONS_SOFTMAX_H
#define CDO_LAYERS_ACTIVATIONS_SOFTMAX_H

#include "layers/options.h"

/* Along the fold's extent. */
void cdo_softmax(cdo_threads *threads, cdo_fold fold, const float *x, float *y);

#endif
