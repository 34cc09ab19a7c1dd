/* Caffe's six update methods. Each is one pass over the weights, the gradient and the history. */
#include "backends/update.h"

#include <float.h>
#include <math.h>

#define INLINE static inline __attribute__((always_inline))

int cdo_update_history_count(cdo_update_method method)
{
    return method == CDO_ADAM || method == CDO_ADADELTA ? 2 : 1;
}

INLINE float blend(float old, float new, float kept)
{
    return kept * old + (1 - kept) * new;
}

/* Moves the history h (and h2) by the gradient g, and gives what to subtract from the weight. */
INLINE float step(cdo_update_method method, cdo_update_rule r, float g, float *h, float *h2)
{
    switch (method) {
    case CDO_SGD: /* The history includes the rate, so a new rate takes hold gradually. */
        return *h = r.momentum * *h + r.rate * g;
    case CDO_NESTEROV: {
        float before = *h;
        *h = r.momentum * before + r.rate * g;
        return (1 + r.momentum) * *h - r.momentum * before;
    }
    case CDO_ADAGRAD:
        *h += g * g;
        return r.rate * (g / (sqrtf(*h) + r.delta));
    case CDO_RMSPROP:
        *h = blend(*h, g * g, r.momentum2);
        return r.rate * (g / (sqrtf(*h) + r.delta));
    case CDO_ADADELTA: {
        *h = blend(*h, g * g, r.momentum);
        float change = g * sqrtf((*h2 + r.delta) / (*h + r.delta));
        *h2 = blend(*h2, change * change, r.momentum);
        return r.rate * change;
    }
    default: /* Adam. Caffe adds delta to the root before the bias correction, not after. */
        *h = blend(*h, g, r.momentum);
        *h2 = blend(*h2, g * g, r.momentum2);
        return r.rate * (*h / (sqrtf(*h2) + r.delta));
    }
}

/* Inlined with a constant `method`, so that the loop holds no branch. */
INLINE void sweep(cdo_update_method method, cdo_update *update, int64_t first, int64_t count,
                  const float *gradient)
{
    const cdo_update_rule rule = update->rule;
    const float l1 = rule.l1 ? rule.weight_decay : 0, l2 = rule.l1 ? 0 : rule.weight_decay;
    float *w = update->param->data + first, *h = update->param->history[0] + first;
    float *h2 = update->param->history[cdo_update_history_count(method) - 1] + first;
    int ruined = 0;
#pragma omp simd reduction(| : ruined)
    for (int64_t i = 0; i < count; i++) {
        float sign = (float)((w[i] > 0) - (w[i] < 0));
        float g = rule.gradient_scale * gradient[i] + (l2 * w[i] + l1 * sign);
        w[i] -= step(method, rule, g, &h[i], &h2[i]);
        ruined |= !(fabsf(w[i]) <= FLT_MAX);
    }
    if (ruined)
        update->diverged = true;
}

void cdo_update_reference(cdo_update *update, int64_t first, int64_t count, const float *gradient)
{
    switch (update->rule.method) {
    case CDO_SGD:
        sweep(CDO_SGD, update, first, count, gradient);
        break;
    case CDO_NESTEROV:
        sweep(CDO_NESTEROV, update, first, count, gradient);
        break;
    case CDO_ADAGRAD:
        sweep(CDO_ADAGRAD, update, first, count, gradient);
        break;
    case CDO_RMSPROP:
        sweep(CDO_RMSPROP, update, first, count, gradient);
        break;
    case CDO_ADADELTA:
        sweep(CDO_ADADELTA, update, first, count, gradient);
        break;
    case CDO_ADAM:
        sweep(CDO_ADAM, update, first, count, gradient);
        break;
    }
}
