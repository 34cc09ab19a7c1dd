/* Sugiyama's method: choose rows, break long edges, and order each row by where its neighbours are.
 * Positions then follow Brandes and Koepf: boxes line up with their median neighbour, once from
 * each corner of the drawing, and the four results are averaged. */
#include "tasks/inspect/layout.h"

#include <math.h>
#include <stdlib.h>

enum {
    ROW_GAP = 28,
    BOX_GAP = 20,
    MARGIN = 16,
    ORDER_SWEEPS = 5,
    CORNERS = 4,
    MOST_SPOTS = 200000
};
enum { NONE = -1 };

/* What is worked out for each spot. A column is a run of spots that share one x. */
typedef struct scratch {
    int position; /* in `order` */
    double key;   /* by which its row is sorted */
    int degree;
    int head, next; /* of its column */
    int waiting;    /* for a head: spots beside its column that are not placed yet */
    double x, reach;
} scratch;

typedef struct arranger {
    cdo_diagram *d;
    scratch *of;
    int row_count;
    int *order, *row_start; /* spots by row, and within one from the left */
    int *link_start;        /* links are sorted by the row that they leave */
    int *queue;
    bool down; /* the way that the current sweep goes */
    int side;  /* and along each row: 1 from the left, -1 from the right */
} arranger;

/* A box goes just below the lowest that feeds it; one that nothing feeds, just above its first
 * reader. */
static cdo_status choose_rows(cdo_diagram *d, cdo_pool *pool, cdo_error *err)
{
    int *reader_row;
    CDO_TRY(CDO_NEW(pool, reader_row, d->spot_count, err));
    for (const cdo_link *link = d->links; link < d->links + d->link_count; link++)
        d->spots[link->to].row = (int)cdo_max(d->spots[link->to].row, d->spots[link->from].row + 1);
    for (const cdo_link *link = d->links; link < d->links + d->link_count; link++)
        if (!reader_row[link->from] || d->spots[link->to].row < reader_row[link->from])
            reader_row[link->from] = d->spots[link->to].row;
    for (int i = 0; i < d->spot_count; i++)
        if (d->spots[i].row == 0 && reader_row[i])
            d->spots[i].row = reader_row[i] - 1;
    return CDO_OK;
}

static cdo_status add_link(cdo_diagram *d, cdo_pool *pool, int from, int to, cdo_error *err)
{
    CDO_TRY(CDO_GROW(pool, d->links, d->link_count, err));
    d->links[d->link_count++] = (cdo_link){from, to};
    return CDO_OK;
}

/* All the long edges from one box share a trunk of points, one a row. */
static cdo_status break_long_links(cdo_diagram *d, cdo_pool *pool, cdo_error *err)
{
    int boxes = d->spot_count, links = d->link_count, *lowest, *trunk;
    CDO_TRY(CDO_NEW(pool, lowest, boxes, err));
    CDO_TRY(CDO_NEW(pool, trunk, boxes, err));
    for (int i = 0; i < links; i++)
        lowest[d->links[i].from] =
            (int)cdo_max(lowest[d->links[i].from], d->spots[d->links[i].to].row);
    for (int box = 0; box < boxes; box++) {
        trunk[box] = d->spot_count;
        for (int row = d->spots[box].row + 1, above = box; row < lowest[box]; row++) {
            if (d->spot_count >= MOST_SPOTS)
                return cdo_refuse(err,
                                  "the net is too large to draw here: it needs over %d points; "
                                  "write it with --dot for Graphviz",
                                  MOST_SPOTS);
            CDO_TRY(CDO_GROW(pool, d->spots, d->spot_count, err));
            d->spots[d->spot_count] = (cdo_spot){.row = row};
            CDO_TRY(add_link(d, pool, above, d->spot_count, err));
            above = d->spot_count++;
        }
    }
    for (int i = 0; i < links; i++) {
        cdo_link *link = &d->links[i];
        int skipped = d->spots[link->to].row - d->spots[link->from].row - 1;
        if (skipped > 0)
            link->from = trunk[link->from] + skipped - 1;
    }
    return CDO_OK;
}

/* The ends of a link as a sweep meets them. */
static int earlier(const arranger *r, const cdo_link *link)
{
    return r->down ? link->from : link->to;
}

static int later(const arranger *r, const cdo_link *link)
{
    return r->down ? link->to : link->from;
}

static int along(const arranger *r, int spot)
{
    return r->side * r->of[spot].position;
}

static int by_row_and_ends(const void *a, const void *b, void *context)
{
    const arranger *r = context;
    const cdo_link *first = a, *second = b;
    int rows = r->d->spots[first->from].row - r->d->spots[second->from].row;
    int ends = along(r, later(r, first)) - along(r, later(r, second));
    return rows ? rows : ends ? ends : along(r, earlier(r, first)) - along(r, earlier(r, second));
}

static void sort_links(arranger *r)
{
    if (r->d->link_count)
        qsort_r(r->d->links, (size_t)r->d->link_count, sizeof(cdo_link), by_row_and_ends, r);
}

static int by_row_and_key(const void *a, const void *b, void *context)
{
    const arranger *r = context;
    const scratch *first = &r->of[*(const int *)a], *second = &r->of[*(const int *)b];
    int rows = r->d->spots[*(const int *)a].row - r->d->spots[*(const int *)b].row;
    if (rows || first->key == second->key)
        return rows ? rows : first->position - second->position;
    return first->key < second->key ? -1 : 1;
}

static void sort_spots(arranger *r, int first, int end)
{
    qsort_r(r->order + first, (size_t)(end - first), sizeof *r->order, by_row_and_key, r);
    for (int i = first; i < end; i++)
        r->of[r->order[i]].position = i;
}

static cdo_status index_rows(arranger *r, cdo_pool *pool, cdo_error *err)
{
    cdo_diagram *d = r->d;
    for (int i = 0; i < d->spot_count; i++)
        r->row_count = (int)cdo_max(r->row_count, d->spots[i].row + 1);
    CDO_TRY(CDO_NEW(pool, r->of, d->spot_count, err));
    CDO_TRY(CDO_NEW(pool, r->order, d->spot_count, err));
    CDO_TRY(CDO_NEW(pool, r->queue, d->spot_count, err));
    CDO_TRY(CDO_NEW(pool, r->row_start, r->row_count + 1, err));
    CDO_TRY(CDO_NEW(pool, r->link_start, r->row_count + 1, err));
    for (int i = 0; i < d->spot_count; i++) {
        r->order[i] = r->of[i].position = i;
        r->row_start[d->spots[i].row + 1]++;
    }
    for (int i = 0; i < d->link_count; i++)
        r->link_start[d->spots[d->links[i].from].row + 1]++;
    for (int row = 0; row < r->row_count; row++) {
        r->row_start[row + 1] += r->row_start[row];
        r->link_start[row + 1] += r->link_start[row];
    }
    sort_spots(r, 0, d->spot_count);
    sort_links(r);
    return CDO_OK;
}

/* From 0 at the left of its row to 1 at the right. */
static double share_of_row(const arranger *r, int spot)
{
    const int *start = &r->row_start[r->d->spots[spot].row];
    return (r->of[spot].position - start[0] + 0.5) / (start[1] - start[0]);
}

/* Sorts the row on the far side of gap `gap` by the mean place of each spot's neighbours. */
static void order_row(arranger *r, int gap)
{
    int first = r->row_start[gap + r->down], end = r->row_start[gap + r->down + 1];
    for (int i = first; i < end; i++) {
        r->of[r->order[i]].key = share_of_row(r, r->order[i]);
        r->of[r->order[i]].degree = 0;
    }
    for (int i = r->link_start[gap]; i < r->link_start[gap + 1]; i++) {
        scratch *s = &r->of[later(r, &r->d->links[i])];
        s->key += (share_of_row(r, earlier(r, &r->d->links[i])) - s->key) / ++s->degree;
    }
    sort_spots(r, first, end);
}

static bool is_trunk(const arranger *r, const cdo_link *link)
{
    return r->d->spots[link->from].width == 0 && r->d->spots[link->to].width == 0;
}

/* Joins each spot past the gap to the column of a median neighbour. Joins never cross, and trunks
 * go first, so long edges come out straight. */
static void join_columns(arranger *r, int gap)
{
    const cdo_link *link = r->d->links + r->link_start[gap], *trunk = link;
    const cdo_link *end = r->d->links + r->link_start[gap + 1];
    for (int count, last = INT32_MIN; link < end; link += count) {
        int spot = later(r, link);
        for (count = 1; link + count < end && later(r, link + count) == spot;)
            count++;
        while (trunk < end && (trunk < link || !is_trunk(r, trunk)))
            trunk++;
        for (int median = (count - 1) / 2; median <= count / 2; median++) {
            int other = earlier(r, link + median);
            bool clear =
                trunk == end || trunk == link || along(r, other) < along(r, earlier(r, trunk));
            if (clear && along(r, other) > last) {
                r->of[spot].head = r->of[other].head;
                r->of[other].next = spot;
                last = along(r, other);
                break;
            }
        }
    }
}

/* The spot that follows in the sweep's direction, and how far apart their centres must be. */
static int beside(const arranger *r, int spot, double *distance)
{
    const cdo_spot *spots = r->d->spots;
    int position = r->of[spot].position + r->side;
    if (position < r->row_start[spots[spot].row] || position >= r->row_start[spots[spot].row + 1])
        return NONE;
    *distance = BOX_GAP + (spots[spot].width + spots[r->order[position]].width) / 2;
    return r->order[position];
}

/* Packs the columns against the starting side, and counts them as it queues them. */
static int pack_columns(arranger *r)
{
    scratch *of = r->of;
    double distance;
    int count = 0, other;
    for (int i = 0; i < r->d->spot_count; i++)
        if ((other = beside(r, i, &distance)) != NONE)
            of[of[other].head].waiting++;
    for (int i = 0; i < r->d->spot_count; i++)
        if (of[i].head == i && !of[i].waiting)
            r->queue[count++] = i;
    for (int i = 0; i < count; i++)
        for (int spot = r->queue[i]; spot != NONE; spot = of[spot].next) {
            if ((other = beside(r, spot, &distance)) == NONE)
                continue;
            scratch *head = &of[of[other].head];
            head->x = fmax(head->x, of[r->queue[i]].x + distance);
            if (--head->waiting == 0)
                r->queue[count++] = of[other].head;
        }
    return count;
}

/* Then lets each column close up to those after it, but not past all that it is linked to. */
static void close_gaps(arranger *r, int count)
{
    scratch *of = r->of;
    for (const cdo_link *link = r->d->links; link < r->d->links + r->d->link_count; link++) {
        scratch *from = &of[of[link->from].head], *to = &of[of[link->to].head];
        from->reach = fmax(from->reach, to->x);
        to->reach = fmax(to->reach, from->x);
    }
    while (count--) {
        int head = r->queue[count], other;
        double distance, x = fmax(of[head].x, of[head].reach);
        for (int spot = head; spot != NONE; spot = of[spot].next)
            if ((other = beside(r, spot, &distance)) != NONE)
                x = fmin(x, of[other].x - distance);
        for (int spot = head; spot != NONE; spot = of[spot].next)
            of[spot].x = x;
    }
}

static void place_from_corner(arranger *r, int corner)
{
    int count = r->d->spot_count;
    r->down = corner % 2;
    r->side = corner / 2 ? -1 : 1;
    sort_links(r);
    for (int i = 0; i < count; i++) {
        r->of[i].head = i;
        r->of[i].next = NONE;
        r->of[i].x = r->of[i].reach = 0;
    }
    for (int step = 0; step < r->row_count - 1; step++)
        join_columns(r, r->down ? step : r->row_count - 2 - step);
    close_gaps(r, pack_columns(r));
    double mean = 0;
    for (int i = 0; i < count; i++)
        mean += r->of[i].x / count;
    for (int i = 0; i < count; i++)
        r->d->spots[i].x += r->side * (r->of[i].x - mean) / CORNERS;
}

static void measure(arranger *r)
{
    cdo_diagram *d = r->d;
    double left = INFINITY, right = -INFINITY, y = MARGIN;
    for (int i = 0; i < d->spot_count; i++) {
        left = fmin(left, d->spots[i].x - d->spots[i].width / 2);
        right = fmax(right, d->spots[i].x + d->spots[i].width / 2);
    }
    for (int row = 0; row < r->row_count; row++) {
        double height = 0;
        for (int i = r->row_start[row]; i < r->row_start[row + 1]; i++)
            height = fmax(height, d->spots[r->order[i]].height);
        for (int i = r->row_start[row]; i < r->row_start[row + 1]; i++) {
            cdo_spot *spot = &d->spots[r->order[i]];
            spot->x = round(spot->x - left + MARGIN);
            spot->y = y;
            spot->row_height = height;
        }
        y += height + ROW_GAP;
    }
    d->width = right - left + 2 * MARGIN;
    d->height = y - ROW_GAP + MARGIN;
}

cdo_status cdo_diagram_arrange(cdo_diagram *diagram, cdo_pool *pool, cdo_error *err)
{
    arranger r = {.d = diagram, .side = 1};
    CDO_TRY(choose_rows(diagram, pool, err));
    CDO_TRY(break_long_links(diagram, pool, err));
    CDO_TRY(index_rows(&r, pool, err));
    for (int sweep = 0; sweep < ORDER_SWEEPS; sweep++) {
        r.down = sweep % 2 == 0;
        for (int step = 0; step < r.row_count - 1; step++)
            order_row(&r, r.down ? step : r.row_count - 2 - step);
    }
    for (int corner = 0; corner < CORNERS; corner++)
        place_from_corner(&r, corner);
    measure(&r);
    return CDO_OK;
}
