/* Winograd's weight gradient. For each position, the transformed inputs of a block of tiles,
 * transposed, times their transformed gradients add to a sum for each pair of channels; the sums
 * are transformed back once, at the end.
 *
 * Where the sums are small, each thread keeps its own and takes its own share of the tiles. Where
 * they are large, all threads share one block of tiles and divide the sums. */
#include "backends/cpu/kernels/winograd.h"

enum { ROWS = 16 * TILE_ROWS };

typedef struct blocking {
    int64_t positions, tiles;
    int teams;
    int64_t x_pitch, sums_pitch, dy_panel;
    int64_t x_position, dy_position, sums_position;
    int64_t zero_floats, team_floats;
} blocking;

static blocking block_for(const cdo_conv_geometry *g, int variant)
{
    cdo_tiling tiling = tiling_for(variant, g->samples, g->out);
    blocking b = {.positions = tiling.variant->side * tiling.variant->side,
                  .x_pitch = odd_lines(g->inputs),
                  .sums_pitch = odd_lines(g->outputs),
                  .zero_floats = whole_lines(cdo_max(g->inputs, g->outputs))};
    b.sums_position = odd_lines(g->inputs * b.sums_pitch);
    bool shared = b.positions * b.sums_position > (1 << 20) || tiling.count < 32 * g->threads;
    b.teams = shared ? 1 : g->threads;
    b.tiles = even_block(cdo_ceil_div(tiling.count, b.teams),
                         g->lean  ? 32
                         : shared ? (128)
                                  : (64),
                         4);
    b.dy_panel = odd_lines(b.tiles * PANEL);
    b.x_position = odd_lines(b.tiles * b.x_pitch);
    b.dy_position = odd_lines(cdo_ceil_div(g->outputs, PANEL) * b.dy_panel);
    b.team_floats = cdo_size_mul(b.positions, b.x_position + b.dy_position + b.sums_position);
    return b;
}

int64_t cdo_winograd_weights_scratch_bytes(const cdo_conv_geometry *g, int variant)
{
    blocking b = block_for(g, variant);
    return float_bytes(b.zero_floats + g->threads * filter_block_floats(g) +
                       cdo_size_mul(b.teams, b.team_floats));
}

typedef struct job {
    const cdo_conv_call *call;
    blocking b;
    cdo_tiling tiling;
    cdo_image x, dy;
    int64_t group;
    float *threads, *teams;
} job;

typedef struct team_memory {
    float *sums, *x, *dy;
} team_memory;

static team_memory memory_of(const job *j, int team)
{
    float *sums = j->teams + team * j->b.team_floats,
          *x = sums + j->b.positions * j->b.sums_position;
    return (team_memory){sums, x, x + j->b.positions * j->b.x_position};
}

static void spread_tiles(const job *j, cdo_span tiles, cdo_team team, team_memory memory)
{
    const cdo_conv_geometry *g = j->call->geometry;
    const cdo_winograd *w = j->tiling.variant;
    cdo_span share = cdo_team_share(team, tiles.end - tiles.begin, 1);
    for (int64_t t = share.begin; t < share.end; t++) {
        const float *pixels[MAX_SIDE * MAX_SIDE];
        locate_tile(&j->tiling, &j->x, tiles.begin + t, w->side, pixels);
        w->spread_input(pixels, g->inputs,
                        (cdo_positions){memory.x + t * j->b.x_pitch, j->b.x_position, PANEL});
        locate_tile(&j->tiling, &j->dy, tiles.begin + t, w->results, pixels);
        w->spread_gradient(pixels, g->outputs,
                           (cdo_positions){memory.dy + t * PANEL, j->b.dy_position, j->b.dy_panel});
    }
}

static void multiply(const job *j, int64_t tiles, bool add, cdo_team team, team_memory memory)
{
    const cdo_conv_geometry *g = j->call->geometry;
    const blocking *b = &j->b;
    int64_t rows = even_block(g->inputs, ROWS, TILE_ROWS), slices = cdo_ceil_div(g->inputs, rows);
    cdo_span share = cdo_team_share(team, b->positions * slices, 1);
    for (int64_t i = share.begin; i < share.end; i++) {
        int64_t position = i / slices, row = i % slices * rows;
        cdo_block block = {.m = cdo_min(rows, g->inputs - row),
                           .n = g->outputs,
                           .k = tiles,
                           .a = memory.x + position * b->x_position + row,
                           .b = memory.dy + position * b->dy_position,
                           .c = memory.sums + position * b->sums_position + row * b->sums_pitch,
                           .a_pitch = b->x_pitch,
                           .b_pitch = b->dy_panel,
                           .c_pitch = b->sums_pitch,
                           .a_transposed = true,
                           .add = add,
                           .rows_stay = (1)};
        if (i % slices == slices - 1 && position + 1 < b->positions && (1)) {
            block.ahead[0] =
                rows_ahead(block.b + b->dy_position, 1, b->dy_position, b->dy_position);
        }
        cdo_gemm(&block);
    }
}

static void collect_filters(const job *j, cdo_team all)
{
    const cdo_conv_geometry *g = j->call->geometry;
    const blocking *b = &j->b;
    float *taps = j->threads + all.rank * filter_block_floats(g);
    int64_t count = cdo_filter_block_count(g, CDO_CONV_WEIGHTS);
    cdo_span share = cdo_team_share(all, count, 1);
    int64_t panels = cdo_ceil_div(g->outputs, PANEL);
    for (int64_t i = share.begin; i < share.end; i++) {
        /* Across the panels first: the sums are four times the size of the filters. */
        int64_t index = i % panels * (count / panels) + i / panels;
        cdo_filter_block block = cdo_filter_block_at(g, CDO_CONV_WEIGHTS, j->group * count + index);
        for (int64_t c = 0; c < block.summed; c++) {
            float *sums = j->teams + (block.first_summed + c) * b->sums_pitch + block.first_made;
            for (int team = 1; team < b->teams; team++)
                cdo_copy_rows(sums + team * b->team_floats, b->sums_position, b->positions,
                              vectors_in(block.made) * LANES, sums, b->sums_position, true);
            j->tiling.variant->collect_filter(sums, b->sums_position, block.made,
                                              taps + c * volume(g->kernel) * PANEL, PANEL);
        }
        cdo_store_filter_gradients(j->call, block, taps);
    }
}

static void run_group(void *context, cdo_team all)
{
    const job *j = context;
    bool shared = j->b.teams == 1;
    cdo_team team = shared ? all : CDO_ALONE;
    team_memory memory = memory_of(j, shared ? 0 : all.rank);
    cdo_span mine = cdo_team_share(shared ? CDO_ALONE : all, j->tiling.count, 1);
    for (int64_t first = mine.begin; first == mine.begin || first < mine.end; first += j->b.tiles) {
        cdo_span tiles = {first, cdo_min(first + j->b.tiles, mine.end)};
        spread_tiles(j, tiles, team, memory);
        cdo_team_barrier(team);
        multiply(j, tiles.end - tiles.begin, first > mine.begin, team, memory);
        cdo_team_barrier(team);
    }
    cdo_team_barrier(all);
    collect_filters(j, all);
}

void cdo_winograd_weights(const cdo_conv_call *call, int variant)
{
    const cdo_conv_geometry *g = call->geometry;
    job j = {.call = call,
             .b = block_for(g, variant),
             .tiling = tiling_for(variant, call->samples, g->out),
             .x = {call->in, g->in[1], g->in[2], -g->pad[1], -g->pad[2], call->scratch},
             .dy = {call->out, g->out[1], g->out[2], 0, 0, call->scratch}};
    memset(call->scratch, 0, (size_t)float_bytes(j.b.zero_floats));
    j.threads = call->scratch + j.b.zero_floats;
    j.teams = j.threads + g->threads * filter_block_floats(g);
    for (; j.group < g->groups; j.group++) {
        cdo_threads_run(call->threads, run_group, &j);
        j.x.rows.data += g->inputs;
        j.dy.rows.data += g->outputs;
    }
}
