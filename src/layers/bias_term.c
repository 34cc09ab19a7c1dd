#include "layers/bias_term.h"

#include "layers/options.h"
#include "layers/sums.h"

cdo_status cdo_weights_and_bias_add(cdo_layer *layer, cdo_msg options, cdo_shape weights,
                                    int64_t outputs, cdo_error *err)
{
    CDO_TRY(cdo_option_add_param(layer, options, "weight_filler", 0, weights, err));
    if (!cdo_msg_bool(options, "bias_term"))
        return CDO_OK;
    return cdo_option_add_param(layer, options, "bias_filler", 0, CDO_SHAPE(outputs), err);
}

void cdo_bias_term_spread(const cdo_call *call, int axis)
{
    const float *bias = call->param_count > 1 ? call->w[1].data : NULL;
    for (int top = 0; top < call->output_count; top++) {
        cdo_fold fold = cdo_fold_at(&call->y[top].shape, axis);
        float *y = call->y[top].data;
        for (int64_t n = 0; n < fold.outer; n++)
            for (int64_t c = 0; c < fold.extent; c++)
                for (int64_t i = 0; i < fold.inner; i++)
                    *y++ = bias ? bias[c] : 0;
    }
}

void cdo_bias_term_backward(const cdo_call *call, int axis)
{
    if (call->param_count < 2 || !call->dw[1].data)
        return;
    for (int top = 0; top < call->output_count; top++) {
        cdo_fold fold = cdo_fold_at(&call->y[top].shape, axis);
        for (int64_t c = 0; c < fold.extent; c++) {
            double sum = 0;
            for (int64_t n = 0; n < fold.outer; n++)
                sum += cdo_sum(call->dy[top].data + (n * fold.extent + c) * fold.inner, fold.inner);
            call->dw[1].data[c] += (float)sum;
        }
    }
}
