/* Memory over one step, as stacked bars that are as wide as each moment is long. */
#include "tasks/plan/forecast.h"

#include <math.h>

/* In pixels. */
enum { LEFT = 88, TOP = 72, PLOT_WIDTH = 760, PLOT_HEIGHT = 340, LEGEND_WIDTH = 250, FOOT = 64 };
enum { RIGHT = LEFT + PLOT_WIDTH, BOTTOM = TOP + PLOT_HEIGHT, LEGEND = RIGHT + 20, ROW = 20 };
enum { FIXED_BANDS = 6, BANDS = FIXED_BANDS + 3, LONGEST_NAME_BYTES = 60 };

static const struct {
    const char *name, *colour;
} bands[BANDS] = {{"program", "#9ca3af"},      {"data", "#d1d5db"},
                  {"weights", "#2563eb"},      {"gradients of weights", "#60a5fa"},
                  {"solver state", "#bfdbfe"}, {"inputs and outputs", "#15803d"},
                  {"activations", "#6cc794"},  {"their gradients", "#f59e0b"},
                  {"scratch", "#a78bfa"}},
  passes[] = {{"forward", "#cbd5e1"}, {"backward", "#334155"}, {"recomputed", "#dc2626"}};

typedef struct chart {
    const cdo_forecast *forecast;
    cdo_writer *out;
    cdo_moment *moments;
    int count;
    double seconds, top_bytes;
} chart;

static int64_t band_bytes(const chart *c, const cdo_moment *m, int band)
{
    const cdo_memory_use *use = &c->forecast->use;
    const int64_t bytes[BANDS] = {use->program,        use->data,         use->weights,
                                  use->gradients,      use->solver_state, use->pinned,
                                  m->activation_bytes, m->gradient_bytes, m->scratch_bytes};
    return bytes[band];
}

/* Of all the bands below `end`. */
static int64_t stacked_bytes(const chart *c, const cdo_moment *m, int end)
{
    int64_t bytes = 0;
    for (int band = 0; band < end; band++)
        bytes += band_bytes(c, m, band);
    return bytes;
}

static double y_of(const chart *c, int64_t bytes)
{
    return BOTTOM - PLOT_HEIGHT * (double)bytes / c->top_bytes;
}

/* A tenth of the width is shared equally, so that the quickest moment still shows. */
static double width_of(const chart *c, const cdo_moment *m)
{
    double share = c->seconds > 0 ? m->seconds / c->seconds : 1.0 / c->count;
    return PLOT_WIDTH * (0.9 * share + 0.1 / c->count);
}

static int pass_of(const cdo_moment *m)
{
    return m->recomputed ? 2 : m->backward;
}

static void put_name(const chart *c, const char *name)
{
    char printable[LONGEST_NAME_BYTES];
    cdo_copy_printable(printable, sizeof printable, name);
    cdo_put_xml(c->out, printable);
}

static void put_box(const chart *c, double x, double y, double width, double height,
                    const char *colour)
{
    cdo_writer_printf(c->out,
                      "<rect x=\"%.2f\" y=\"%.2f\" width=\"%.2f\" height=\"%.2f\" fill=\"%s\"/>", x,
                      y, width, height, colour);
}

static void put_heading(const chart *c, const cdo_moment *fullest)
{
    const cdo_forecast *f = c->forecast;
    cdo_writer_printf(c->out,
                      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                      "font-family=\"sans-serif\" font-size=\"12\" fill=\"#111827\">\n",
                      RIGHT + LEGEND_WIDTH, BOTTOM + FOOT);
    put_box(c, 0, 0, RIGHT + LEGEND_WIDTH, BOTTOM + FOOT, "white");
    cdo_writer_printf(c->out, "\n<text x=\"%d\" y=\"28\" font-size=\"17\">Memory over one step%s",
                      LEFT, *f->net->name ? " of " : "");
    put_name(c, f->net->name);
    cdo_writer_printf(c->out,
                      "</text>\n<text x=\"%d\" y=\"48\">Smallest budget %s. Expected time "
                      "%.2f times the free run's.",
                      LEFT, cdo_memory_text(f->minimum_bytes).text, f->summary.slowdown);
    if (fullest->layer) {
        cdo_writer_printf(c->out, " Fullest at ");
        put_name(c, fullest->layer->name);
        cdo_writer_printf(c->out, ", %s.", passes[pass_of(fullest)].name);
    }
    cdo_writer_printf(c->out, "</text>\n");
}

static void put_axes(const chart *c)
{
    int64_t step = (int64_t)exp2(ceil(log2(c->top_bytes / 8)));
    for (int64_t bytes = 0; (double)bytes <= c->top_bytes; bytes += step) {
        put_box(c, LEFT - 4, y_of(c, bytes) - 0.5, PLOT_WIDTH + 4, 1, "#e5e7eb");
        cdo_writer_printf(c->out, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%s</text>\n",
                          LEFT - 8, y_of(c, bytes) + 4, bytes ? cdo_memory_text(bytes).text : "0");
    }
    cdo_writer_printf(c->out,
                      "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">Time, by the cost model%s"
                      "</text>\n",
                      LEFT + PLOT_WIDTH / 2, BOTTOM + 40,
                      c->forecast->summary.choice.part_samples
                          ? ". Layers that run on parts of the batch are drawn once."
                          : "");
}

static void put_band(const chart *c, const cdo_moment *m, int band, double x, double width)
{
    double low = y_of(c, stacked_bytes(c, m, band)), high = y_of(c, stacked_bytes(c, m, band + 1));
    if (high < low)
        put_box(c, x, high, width, low - high, bands[band].colour);
}

static void put_bars(const chart *c)
{
    cdo_writer_printf(c->out, "<g shape-rendering=\"crispEdges\">\n");
    for (int band = 0; band < FIXED_BANDS; band++)
        put_band(c, &(cdo_moment){0}, band, LEFT, PLOT_WIDTH);
    double x = LEFT;
    for (const cdo_moment *m = c->moments; m < c->moments + c->count; x += width_of(c, m++)) {
        cdo_writer_printf(c->out, "\n<g><title>");
        put_name(c, m->layer ? m->layer->name : "");
        cdo_writer_printf(c->out, ", %s: %s</title>", passes[pass_of(m)].name,
                          cdo_memory_text(stacked_bytes(c, m, BANDS)).text);
        double width = width_of(c, m) + 0.02; /* rounding must leave no gap */
        for (int band = FIXED_BANDS; band < BANDS; band++)
            put_band(c, m, band, x, width);
        put_box(c, x, BOTTOM + 8, width, 10, passes[pass_of(m)].colour);
        cdo_writer_printf(c->out, "</g>");
    }
    cdo_writer_printf(c->out, "\n</g>\n");
}

static void put_limit(const chart *c, const char *name, int64_t bytes, bool at_right)
{
    const char *colour = at_right ? "#dc2626" : "#111827";
    cdo_writer_printf(c->out,
                      "<path d=\"M%d %.1fH%d\" stroke=\"%s\" stroke-dasharray=\"5 4\"/>\n"
                      "<text x=\"%d\" y=\"%.1f\" fill=\"%s\" text-anchor=\"%s\">%s %s</text>\n",
                      LEFT, y_of(c, bytes), RIGHT, colour, at_right ? RIGHT : LEFT,
                      y_of(c, bytes) + (at_right ? -5 : 14), colour, at_right ? "end" : "start",
                      name, cdo_memory_text(bytes).text);
}

static void put_key(const chart *c, int y, const char *colour, const char *name)
{
    put_box(c, LEGEND, y - 10, 12, 12, colour);
    cdo_writer_printf(c->out, "<text x=\"%d\" y=\"%d\">%s</text>\n", LEGEND + 18, y, name);
}

static void put_legend(const chart *c, const cdo_moment *fullest)
{
    cdo_writer_printf(c->out, "<text x=\"%d\" y=\"%d\">At the fullest moment</text>\n", LEGEND,
                      TOP);
    int y = TOP + ROW;
    for (int band = BANDS - 1; band >= 0; band--, y += ROW) {
        put_key(c, y, bands[band].colour, bands[band].name);
        cdo_writer_printf(c->out, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%s</text>\n",
                          RIGHT + LEGEND_WIDTH - 12, y,
                          cdo_memory_text(band_bytes(c, fullest, band)).text);
    }
    for (int pass = 0; pass < CDO_COUNT_OF(passes); pass++)
        put_key(c, BOTTOM + 18 - ROW * (CDO_COUNT_OF(passes) - 1 - pass), passes[pass].colour,
                passes[pass].name);
}

static cdo_status draw(chart *c, const char *path, cdo_error *err)
{
    const cdo_forecast *f = c->forecast;
    cdo_moment fullest = {0};
    for (int i = 0; i < c->count; i++) {
        c->seconds += c->moments[i].seconds;
        if (stacked_bytes(c, &c->moments[i], BANDS) > stacked_bytes(c, &fullest, BANDS))
            fullest = c->moments[i];
    }
    /* A budget far above the peak would flatten the picture. */
    int64_t budget = f->budget_bytes / 2 < f->use.total ? f->budget_bytes : 0;
    c->top_bytes = 1.05 * (double)cdo_max(f->use.total, budget);

    CDO_TRY(cdo_writer_open(path, &c->out, err));
    put_heading(c, &fullest);
    put_axes(c);
    put_bars(c);
    put_limit(c, "peak", f->use.total, false);
    if (budget)
        put_limit(c, "budget", budget, true);
    put_legend(c, &fullest);
    cdo_writer_printf(c->out, "</svg>\n");
    return cdo_writer_commit(c->out, err);
}

cdo_status cdo_forecast_draw(const cdo_forecast *forecast, const char *path, cdo_error *err)
{
    chart c = {.forecast = forecast};
    cdo_pool pool = {0};
    cdo_status status = cdo_runner_timeline(forecast->runner, &pool, &c.moments, &c.count, err);
    if (status == CDO_OK)
        status = draw(&c, path, err);
    cdo_pool_release(&pool);
    return status;
}
