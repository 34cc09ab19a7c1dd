/* Concat along the channels. It moves only the inputs that were not made in their place. */
#include "backends/cpu/kernels/kernels.h"

static cdo_tensor part_of(const cdo_tensor *whole, const cdo_tensor *part, int64_t *channel)
{
    cdo_tensor view = *whole;
    view.data += *channel;
    view.shape = part->shape;
    *channel += channels_of(&part->shape);
    return view;
}

static cdo_status concat_forward(const cdo_call *call, cdo_error *err)
{
    (void)err;
    int64_t channel = 0;
    for (int i = 0; i < call->input_count; i++) {
        cdo_tensor place = part_of(call->y, &call->x[i], &channel);
        if (place.data != call->x[i].data)
            cdo_transfer(&call->x[i], &place, call->threads);
    }
    return CDO_OK;
}

static void concat_backward(const cdo_call *call)
{
    int64_t channel = 0;
    for (int i = 0; i < call->input_count; i++) {
        cdo_tensor place = part_of(call->dy, &call->dx[i], &channel);
        if (call->dx[i].data)
            cdo_transfer(&place, &call->dx[i], call->threads);
    }
}

cdo_status cdo_select_concat(const cdo_choice *choice)
{
    double cost = cdo_cost(0, (double)cdo_shape_count(choice->request->out));
    *choice->kernel = (cdo_kernel){.algorithm = "views",
                                   .layout = CDO_NEEDS_CHANNELS_LAST,
                                   .writes_views = true,
                                   .joins_views = true,
                                   .repeatable = true,
                                   .forward_cost = cost,
                                   .backward_cost = cost,
                                   .forward = concat_forward,
                                   .backward = concat_backward};
    return CDO_OK;
}
