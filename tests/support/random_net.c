#include "support/random_net.h"

#include "support/sweep.h"

enum { MOST_BLOBS = 64, CLASSES = 5 };

typedef struct blob {
    int channels, side;
} blob;

typedef struct writer {
    net_text net;
    dice dice;
    blob blobs[MOST_BLOBS];
    int count;
    bool batch_statistics;
} writer;

static int pick(writer *w, int limit)
{
    return roll(&w->dice, 0, limit - 1);
}

/* Starts a layer that makes a new blob from `from`; the caller closes it. */
static int begin(writer *w, const char *type, int from, int channels, int side)
{
    net_text_add(&w->net, "layer { name: 'l%d' type: '%s' bottom: 'b%d' top: 'b%d' ", w->count,
                 type, from, w->count);
    w->blobs[w->count] = (blob){channels, side};
    return w->count++;
}

#define FILLERS                                                                                    \
    "weight_filler { type: 'xavier' } bias_filler { type: 'uniform' min: -0.1 max: 0.1 }"

static int add_convolution(writer *w, int from, int channels)
{
    int kernel = 1 + 2 * pick(w, 2), in = w->blobs[from].channels;
    int made = begin(w, "Convolution", from, channels, w->blobs[from].side);
    if (pick(w, 3) == 0)
        net_text_add(&w->net, "param { name: 'w%d-%d-%d' } ", in, channels, kernel);
    else if (pick(w, 6) == 0)
        net_text_add(&w->net, "param { lr_mult: 0 } ");
    net_text_add(&w->net,
                 "convolution_param { num_output: %d kernel_size: %d pad: %d " FILLERS " } }\n",
                 channels, kernel, kernel / 2);
    if (pick(w, 2))
        net_text_add(&w->net, "layer { name: 'r%d' type: 'ReLU' bottom: 'b%d' top: 'b%d' }\n", made,
                     made, made);
    return made;
}

static int earlier_like(writer *w, int like, bool same_channels)
{
    for (int i = pick(w, like + 1);; i++)
        if (w->blobs[i].side == w->blobs[like].side &&
            (!same_channels || w->blobs[i].channels == w->blobs[like].channels))
            return i;
}

static void add_join(writer *w, int from, bool sum)
{
    blob in = w->blobs[from];
    int other = earlier_like(w, from, sum);
    if (!sum && pick(w, 2))
        other = add_convolution(w, other, 8);
    begin(w, sum ? "Eltwise" : "Concat", from, in.channels + (sum ? 0 : w->blobs[other].channels),
          in.side);
    net_text_add(&w->net, "bottom: 'b%d' }\n", other);
}

static void add_layer(writer *w)
{
    static const char *const plain[] = {"TanH", "Sigmoid", "Dropout", "LRN", "PReLU", "Softmax"};
    int from = w->count - 1, kind = pick(w, 10);
    blob in = w->blobs[from];
    if (kind < 3 || in.channels > 40) {
        add_convolution(w, from, 8 + 4 * pick(w, 3));
    } else if (kind < 5) {
        begin(w, plain[pick(w, CDO_COUNT_OF(plain))], from, in.channels, in.side);
        net_text_add(&w->net, "}\n");
    } else if (kind < 8) {
        add_join(w, from, kind == 5);
    } else if (kind == 8 && in.side > 4) {
        begin(w, "Pooling", from, in.channels, (in.side + 1) / 2);
        net_text_add(&w->net, "pooling_param { pool: AVE kernel_size: 2 stride: 2 } }\n");
    } else {
        int normed = w->batch_statistics ? begin(w, "BatchNorm", from, in.channels, in.side) : from;
        net_text_add(&w->net, "%s", w->batch_statistics ? "}\n" : "");
        begin(w, "Scale", normed, in.channels, in.side);
        net_text_add(&w->net, "scale_param { bias_term: true } }\n");
    }
}

static int add_inner_product(writer *w, int from, int outputs)
{
    int made = begin(w, "InnerProduct", from, outputs, 1);
    net_text_add(&w->net, "inner_product_param { num_output: %d " FILLERS " } }\n", outputs);
    return made;
}

static void add_losses(writer *w)
{
    int last = w->count - 1, side = pick(w, last + 1);
    last = begin(w, "Pooling", last, 0, 0);
    net_text_add(&w->net, "pooling_param { pool: AVE kernel_size: 3 stride: 3 } }\n");
    if (pick(w, 4) == 0) {
        net_text_add(&w->net,
                     "layer { name: 'flat' type: 'Reshape' bottom: 'b%d' top: 'steps' "
                     "reshape_param { shape { dim: [0, 1, -1] } } }\n",
                     last);
        net_text_add(&w->net,
                     "layer { name: 'rnn' type: 'LSTM' bottom: 'steps' bottom: 'cont' top: 'b%d' "
                     "recurrent_param { num_output: 4 " FILLERS " } }\n",
                     w->count);
        last = w->count++;
    }
    last = add_inner_product(w, add_inner_product(w, last, 32), CLASSES);
    net_text_add(
        &w->net,
        "layer { name: 'loss' type: 'SoftmaxWithLoss' bottom: 'b%d' bottom: 'label' top: 'loss' "
        "loss_param { ignore_label: 1 } }\n",
        last);
    net_text_add(
        &w->net,
        "layer { name: 'hits' type: 'Accuracy' bottom: 'b%d' bottom: 'label' top: 'hits' }\n",
        last);
    if (pick(w, 2))
        net_text_add(&w->net,
                     "layer { name: 'side' type: 'EuclideanLoss' bottom: 'b%d' bottom: 'label' "
                     "loss_weight: 0.1 }\n",
                     add_inner_product(w, side, 1));
}

const char *random_net(uint64_t seed)
{
    static writer w;
    w = (writer){.dice = {{seed}}, .count = 1, .blobs = {{3, 36}}};
    int batch = 2 + pick(&w, 6);
    w.batch_statistics = pick(&w, 3) == 0;
    net_text_add(
        &w.net,
        "layer { name: 'data' type: 'DummyData' top: 'b0' top: 'label' top: 'cont' "
        "dummy_data_param { shape { dim: [%d, 3, 36, 36] } shape { dim: %d } shape { dim: [%d, 1] "
        "} "
        "data_filler { type: 'gaussian' } data_filler { type: 'uniform' max: 4.9 } "
        "data_filler { value: 1 } } }\n",
        batch, batch, batch);
    for (int layers = 4 + pick(&w, 12); layers > 0; layers--)
        add_layer(&w);
    add_losses(&w);
    return w.net.text;
}
