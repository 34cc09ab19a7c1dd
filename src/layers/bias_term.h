/* The optional bias of Convolution, InnerProduct and Embed: parameter 1, a value for each index
 * along one axis of every top. */
#ifndef CDO_LAYERS_BIAS_TERM_H
#define CDO_LAYERS_BIAS_TERM_H

#include "layers/layer.h"

/* Declares the weights, from `weight_filler`, and the bias if `bias_term` asks for one. */
cdo_status cdo_weights_and_bias_add(cdo_layer *layer, cdo_msg options, cdo_shape weights,
                                    int64_t outputs, cdo_error *err);
/* Sets every top to the bias, or to zero if there is none. */
void cdo_bias_term_spread(const cdo_call *call, int axis);
void cdo_bias_term_backward(const cdo_call *call, int axis);

#endif
