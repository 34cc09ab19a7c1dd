#include "layers/recurrent/affine.h"

#include "layers/options.h"
#include "layers/tensors/moves.h"

static int64_t outputs(cdo_affine map)
{
    return map.call->w[map.param].shape.dim[0];
}

static int64_t inputs(cdo_affine map)
{
    return map.call->w[map.param].shape.dim[1];
}

static void multiply(cdo_affine map, cdo_product product)
{
    product.a_pitch = product.a_transposed ? product.m : product.k;
    product.b_pitch = product.b_transposed ? product.k : product.n;
    product.c_pitch = product.n;
    if (product.c && map.rows > 0)
        map.call->multiply(map.call, &product);
}

void cdo_affine_start(cdo_affine map, float *y)
{
    cdo_rows_move(map.call->threads, (cdo_rows){.count = map.rows,
                                                .length = outputs(map),
                                                .from = map.call->w[map.param + 1].data,
                                                .to = y,
                                                .to_pitch = outputs(map)});
}

void cdo_affine_add(cdo_affine map, const float *x, float *y)
{
    multiply(map, (cdo_product){map.rows, outputs(map), inputs(map), x, map.call->w[map.param].data,
                                y, .b_transposed = true, .accumulate = true});
}

void cdo_affine_input_gradient(cdo_affine map, const float *dy, float *dx, bool add)
{
    multiply(map, (cdo_product){map.rows, inputs(map), outputs(map), dy,
                                map.call->w[map.param].data, dx, .accumulate = add});
}

void cdo_affine_weight_gradient(cdo_affine map, const float *x, const float *dy)
{
    multiply(map,
             (cdo_product){outputs(map), inputs(map), map.rows, dy, x, map.call->dw[map.param].data,
                           .a_transposed = true, .accumulate = true});
}

void cdo_affine_bias_gradient(cdo_affine map, const float *dy)
{
    float *d_bias = map.call->dw[map.param + 1].data;
    if (d_bias)
        cdo_add_rows(map.call->threads, dy, map.rows, outputs(map), d_bias);
}

static void add_columns(void *context, cdo_span span, int thread)
{
    (void)thread;
    const cdo_rows *rows = context;
    float *sum = rows->to;
    for (int64_t row = 0; row < rows->count; row++) {
        const float *from = rows->from + row * rows->length;
        for (int64_t i = span.begin; i < span.end; i++)
            sum[i] += from[i];
    }
}

void cdo_add_rows(cdo_threads *threads, const float *rows, int64_t count, int64_t length,
                  float *sum)
{
    cdo_rows job = {.count = count, .length = length, .from = rows, .to = sum};
    cdo_parallel_for(threads, length, cdo_round_up(cdo_grain(count), 256), add_columns, &job);
}
