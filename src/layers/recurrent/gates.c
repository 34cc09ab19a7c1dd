#include "layers/recurrent/gates.h"

#include "layers/exponential.h"

void cdo_tanh_forward(float *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        values[i] = cdo_tanh(values[i]);
}

void cdo_tanh_backward(const float *y, const float *dy, float *dx, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        dx[i] = dy[i] * (1 - y[i] * y[i]);
}

void cdo_lstm_forward(const cdo_step *step)
{
    int64_t n = step->hidden;
    float *gates = step->gates, *c = step->c, *h = step->h, cont = step->cont;
    const float *i = gates, *f = i + n, *o = f + n, *g = o + n, *c_before = step->c_before;
    for (int64_t k = 0; k < 3 * n; k++)
        gates[k] = cdo_sigmoid(gates[k]);
    cdo_tanh_forward(gates + 3 * n, n);
    for (int64_t k = 0; k < n; k++)
        c[k] = cont * f[k] * c_before[k] + i[k] * g[k];
    for (int64_t k = 0; k < n; k++)
        h[k] = o[k] * cdo_tanh(c[k]);
}

/* The results are arguments because compilers heed `restrict` only there. */
static void lstm_gradients(const cdo_step *step, float *restrict di, float *restrict df,
                           float *restrict d_o, float *restrict dg, float *restrict dc)
{
    int64_t n = step->hidden;
    const float *i = step->gates, *f = i + n, *o = f + n, *g = o + n;
    const float *c = step->c, *c_before = step->c_before, *dh = step->dh;
    float cont = step->cont;
    for (int64_t k = 0; k < n; k++) {
        float squashed = cdo_tanh(c[k]);
        float d_c = dc[k] + dh[k] * o[k] * (1 - squashed * squashed);
        dc[k] = d_c * cont * f[k];
        di[k] = d_c * g[k] * i[k] * (1 - i[k]);
        df[k] = dc[k] * c_before[k] * (1 - f[k]);
        d_o[k] = dh[k] * squashed * o[k] * (1 - o[k]);
        dg[k] = d_c * i[k] * (1 - g[k] * g[k]);
    }
}

void cdo_lstm_backward(const cdo_step *step)
{
    float *d = step->d_gates;
    int64_t n = step->hidden;
    lstm_gradients(step, d, d + n, d + 2 * n, d + 3 * n, step->dc);
}
