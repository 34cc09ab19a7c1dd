/* The back end that has no kernels of its own, with the plain twins of the services that every
 * back end gives. */
#include "backends/backend.h"

static int64_t index_of(const cdo_tensor *tensor, int64_t channels, int64_t pixels, int64_t plain)
{
    if (tensor->layout == CDO_PLAIN)
        return plain;
    int64_t sample = plain / (channels * pixels), channel = plain / pixels % channels;
    return (sample * pixels + plain % pixels) * tensor->pitch + channel;
}

static void transfer(const cdo_tensor *from, const cdo_tensor *to, cdo_threads *threads)
{
    (void)threads;
    int64_t channels = cdo_shape_dim(&to->shape, 1);
    int64_t pixels = cdo_shape_span(&to->shape, 2, CDO_MAX_RANK);
    for (int64_t i = 0, count = cdo_shape_count(&to->shape); i < count; i++) {
        float value = from->data[index_of(from, channels, pixels, i)];
        float *target = &to->data[index_of(to, channels, pixels, i)];
        *target = to->accumulate ? *target + value : value;
    }
}

static void multiply_rows(void *context, cdo_span rows, int thread)
{
    (void)thread;
    const cdo_product *p = context;
    for (int64_t i = rows.begin; i < rows.end; i++)
        for (int64_t j = 0; j < p->n; j++) {
            double sum = p->accumulate ? p->c[i * p->c_pitch + j] : 0;
            for (int64_t k = 0; k < p->k; k++)
                sum += (double)p->a[p->a_transposed ? k * p->a_pitch + i : i * p->a_pitch + k] *
                       p->b[p->b_transposed ? j * p->b_pitch + k : k * p->b_pitch + j];
            p->c[i * p->c_pitch + j] = (float)sum;
        }
}

static void multiply(const cdo_call *call, const cdo_product *product)
{
    cdo_parallel_for(call->threads, product->m, 8, multiply_rows, (void *)product);
}

cdo_backend cdo_reference_backend(int threads)
{
    return (cdo_backend){.name = "reference",
                         .threads = threads,
                         .transfer = transfer,
                         .multiply = multiply,
                         .update = cdo_update_reference};
}
