#include "apps/plot.h"

#include "apps/escape.h"
#include "src/base.h"

#include <math.h>

enum { WIDTH = 640, LEFT = 68, RIGHT = 620, TOP = 34, BOTTOM = 344, BELOW = 392 };
enum { LEGEND_ROW = 18, LETTER = 7, SAMPLE = 34, MARKED_POINTS = 12 };

// Okabe and Ito's palette, less its yellow, which is faint on white.
static const char *const colours[] = {"#0072b2", "#d55e00", "#009e73", "#000000",
                                      "#e69f00", "#cc79a7", "#56b4e9"};
static const char *const dashes[] = {"none", "70 30", "20 25"};

static const char *colour_of(int style) { return colours[style % GRD_COUNT(colours)]; }

// `low` and `high` are logarithms on a log axis, and lie at the pixels `from` and `to`.
typedef struct {
    bool log;
    int from, to;
    double low, high;
    bool whole; // it has no ticks at fractions
} axis;

static double scaled(const axis *a, double value) { return a->log ? log10(value) : value; }

static double pixel(const axis *a, double value) {
    const double share = (scaled(a, value) - a->low) / (a->high - a->low);
    return a->from + fmin(fmax(share, -3), 4) * (a->to - a->from); // not far outside the frame
}

static void include(axis *a, double value) {
    if (!isfinite(scaled(a, value))) return;
    a->low = fmin(a->low, scaled(a, value));
    a->high = fmax(a->high, scaled(a, value));
}

static void add_margins(axis *a) {
    if (a->low > a->high) a->low = a->high = 0;
    const double size = fmax(fabs(a->low), fabs(a->high));
    const double margin = a->high - a->low > 1e-6 * size ? 0.03 * (a->high - a->low)
                          : size > 0 && !a->log          ? 0.1 * size
                                                         : 0.5;
    a->low -= margin;
    a->high += margin;
}

// 1, 2 or 5 times a power of ten, for about six ticks.
static double tick_step(double length) {
    const double power = pow(10, floor(log10(length / 7))), ratio = length / 7 / power;
    return power * (ratio <= 1 ? 1 : ratio <= 2 ? 2 : ratio <= 5 ? 5 : 10);
}

static void put_tick(FILE *file, const axis *a, double value) {
    if (scaled(a, value) < a->low || scaled(a, value) > a->high) return;
    const double at = pixel(a, value);
    if (a->from == LEFT)
        fprintf(
            file,
            "<path d='M%.1f %dV%d' stroke='#e4e4e4'/><text x='%.1f' y='%d' text-anchor='middle'>",
            at, TOP, BOTTOM, at, BOTTOM + 17);
    else
        fprintf(file,
                "<path d='M%d %.1fH%d' stroke='#e4e4e4'/><text x='%d' y='%.1f' text-anchor='end'>",
                LEFT, at, RIGHT, LEFT - 6, at + 4);
    fprintf(file, "%.7g</text>\n", value);
}

static void put_ticks(FILE *file, const axis *a) {
    const double length = a->high - a->low;
    if (a->log && length > 1) {
        const int stride = (int)ceil(length / 11);
        for (int power = (int)floor(a->low); power <= a->high; power += stride) {
            put_tick(file, a, pow(10, power));
            if (length > 3) continue;
            put_tick(file, a, 2 * pow(10, power));
            put_tick(file, a, 5 * pow(10, power));
        }
        return;
    }
    const double low = a->log ? pow(10, a->low) : a->low,
                 high = a->log ? pow(10, a->high) : a->high;
    const double step = fmax(tick_step(high - low), a->whole), first = floor(low / step);
    for (int i = 0; (first + i) * step <= high; i++) put_tick(file, a, (first + i) * step + 0.0);
}

static void put_label(FILE *file, int x, int y, const char *attributes, const char *text) {
    fprintf(file, "<text transform='translate(%d %d)%s text-anchor='middle'>", x, y, attributes);
    put_xml(file, text);
    fputs("</text>\n", file);
}

static void begin(FILE *file, int height, const char *title, const char *x_label,
                  const char *y_label) {
    fprintf(file,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
            "font-family='Helvetica, Arial, sans-serif' font-size='12' class='plot'>\n"
            "<rect width='%d' height='%d' fill='white'/>\n",
            WIDTH, height, WIDTH, height, WIDTH, height);
    put_label(file, (LEFT + RIGHT) / 2, 20, "' font-size='14' font-weight='bold'", title);
    put_label(file, (LEFT + RIGHT) / 2, BOTTOM + 36, "' font-size='13'", x_label);
    put_label(file, 15, (TOP + BOTTOM) / 2, " rotate(-90)' font-size='13'", y_label);
}

typedef struct {
    FILE *file;
    axis x, y;
    int detail;
    double opacity; // of a band
} frame;

// The points from `first` on that one drawn point stands for. The last stands alone.
static int bucket_size(const frame *f, const curve *c, int first) {
    const int size = f->detail ? grd_ceil_div(c->count, f->detail) : 1;
    return grd_max(grd_min(size, c->count - 1 - first), 1);
}

static point bucket_mean(const frame *f, const curve *c, int first) {
    const int size = bucket_size(f, c, first);
    point mean = {0, 0, 0};
    for (const point *p = c->points + first; p < c->points + first + size; p++)
        mean = (point){mean.x + p->x / size, mean.y + p->y / size, mean.spread + p->spread / size};
    return mean;
}

static bool can_draw(const frame *f, point p) {
    return isfinite(scaled(&f->x, p.x)) && isfinite(scaled(&f->y, p.y));
}

// Paths count in tenths of a pixel, which saves their decimal points.
static void put_point(const frame *f, char command, double x, double y) {
    fprintf(f->file, "%c%ld %ld", command, lround(10 * pixel(&f->x, x)),
            lround(10 * pixel(&f->y, y)));
}

// A shape for each stretch that has a spread: along the top, and back along the bottom.
static void put_band(const frame *f, const curve *c) {
    enum { LONGEST = 1024 };
    point stretch[LONGEST];
    int count = 0;
    for (int i = 0; i <= c->count; i += bucket_size(f, c, i)) {
        const point p = i < c->count ? bucket_mean(f, c, i) : (point){0, 0, 0};
        const bool has_band = can_draw(f, p) && p.spread > 0;
        if (has_band) stretch[count++] = p;
        if (has_band && count < LONGEST) continue;
        for (int j = 0; j < count; j++)
            put_point(f, j ? ' ' : 'M', stretch[j].x, stretch[j].y + stretch[j].spread);
        for (; count > 0; count--)
            put_point(f, ' ', stretch[count - 1].x,
                      stretch[count - 1].y - stretch[count - 1].spread);
    }
}

// A round cap makes a dot of a line without length.
static void put_line(const frame *f, const curve *c, bool dots) {
    bool joined = false;
    for (int i = 0; i < c->count; i += bucket_size(f, c, i)) {
        const point p = bucket_mean(f, c, i);
        if (can_draw(f, p)) put_point(f, joined && !dots ? ' ' : 'M', p.x, p.y);
        if (can_draw(f, p) && dots) fputs("h0", f->file);
        joined = can_draw(f, p);
    }
}

// For the legend: where a curve ends, if that is out of sight.
typedef struct {
    char text[32];
} remark;

static remark remark_on(const frame *f, const curve *c) {
    remark r = {""};
    int last = c->count - 1;
    while (last >= 0 && !can_draw(f, c->points[last])) last--;
    if (last >= 0 && scaled(&f->y, c->points[last].y) < f->y.low)
        grd_append(r.text, sizeof r.text, " (ends at %.3g)", c->points[last].y);
    return r;
}

static void put_curve(const frame *f, const curve *c, int legend_x, int legend_y) {
    FILE *file = f->file;
    const char *colour = colour_of(c->style),
               *dash = dashes[c->style / GRD_COUNT(colours) % GRD_COUNT(dashes)];
    fprintf(file,
            "<g class='curve' stroke='%s' fill='none'>"
            "<path transform='scale(.1)' d='M%d0 %d0h%d0' stroke-width='25' stroke-dasharray='%s'/>"
            "<text x='%d' y='%d' fill='black' stroke='none'>",
            colour, legend_x, legend_y - 4, SAMPLE - 7, dash, legend_x + SAMPLE, legend_y);
    put_xml(file, c->name);
    const remark unseen = remark_on(f, c);
    fputs(unseen.text, file);
    fprintf(file,
            "</text>\n<svg x='%d' y='%d' width='%d' height='%d' viewBox='%d0 %d0 %d0 %d0'>"
            "<path stroke='none' fill='%s' fill-opacity='%g' d='",
            LEFT, TOP, RIGHT - LEFT, BOTTOM - TOP, LEFT, TOP, RIGHT - LEFT, BOTTOM - TOP, colour,
            f->opacity);
    if (!*unseen.text) put_band(f, c); // it would tint the frame, around no line
    fprintf(file, "'/>\n<path stroke-width='17' stroke-linejoin='round' stroke-dasharray='%s' d='",
            dash);
    put_line(f, c, false);
    if (c->count <= MARKED_POINTS) {
        fputs("'/><path stroke-width='55' stroke-linecap='round' d='", file);
        put_line(f, c, true);
    }
    fputs("'/></svg></g>\n", file);
}

static frame frame_for(FILE *file, const chart *c) {
    frame f = {file,
               {c->log_x, LEFT, RIGHT, INFINITY, -INFINITY, c->whole_x},
               {c->log_y, BOTTOM, TOP, INFINITY, -INFINITY, false},
               c->detail,
               c->count > GRD_COUNT(colours) ? 0.06 : 0.15};
    for (const curve *line = c->curves; line < c->curves + c->count; line++)
        for (int i = 0; i < line->count; i += bucket_size(&f, line, i)) {
            const point p = bucket_mean(&f, line, i);
            include(&f.x, p.x);
            include(&f.y, p.y);
            include(&f.y, p.y + p.spread);
            include(&f.y, c->log_y ? fmax(p.y - p.spread, p.y / 3) : p.y - p.spread);
        }
    if (c->ceiling > 0) f.y.high = fmin(f.y.high, scaled(&f.y, c->ceiling));
    if (scaled(&f.y, c->floor) < f.y.high) f.y.low = fmax(f.y.low, scaled(&f.y, c->floor));
    add_margins(&f.x);
    add_margins(&f.y);
    return f;
}

void write_chart(FILE *file, const void *content) {
    const chart *c = content;
    const frame f = frame_for(file, c);
    int column = 1;
    for (const curve *line = c->curves; line < c->curves + c->count; line++) {
        const int letters = text_width(line->name) + text_width(remark_on(&f, line).text);
        column = grd_max(column, SAMPLE + LETTER * (letters + 2));
    }
    const int across = grd_max((WIDTH - LEFT) / column, 1), left = across > 1 ? LEFT : 10;
    begin(file, BELOW + LEGEND_ROW * grd_ceil_div(c->count, across) + 4, c->title, c->x_label,
          c->y_label);
    put_ticks(file, &f.x);
    put_ticks(file, &f.y);
    fprintf(file, "<path d='M%d %dV%dH%d' fill='none' stroke='#555'/>\n", LEFT, TOP, BOTTOM, RIGHT);
    for (int i = 0; i < c->count; i++)
        put_curve(&f, &c->curves[i], left + i % across * column,
                  BELOW + 12 + i / across * LEGEND_ROW);
    fputs("</svg>\n", file);
}

void write_ridges(FILE *file, const void *content) {
    enum { TALLEST = 80, MOST_LABELS = 10 };
    const ridge_plot *r = content;
    begin(file, BELOW, r->title, r->x_label, r->y_label);
    put_ticks(file, &(axis){false, LEFT, RIGHT, -r->limit, r->limit, false});
    for (int i = 0; i < r->ridges; i++) {
        const double base = BOTTOM - (double)(BOTTOM - TOP - TALLEST) * (r->ridges - 1 - i) /
                                         grd_max(r->ridges - 1, 1);
        fprintf(file, "<path fill='white' fill-opacity='.9' stroke='%s' d='M%d %.1f",
                colour_of(r->style), LEFT, base);
        for (int bin = 0; bin < r->bins; bin++)
            fprintf(file, " %.1f %.1f", LEFT + (RIGHT - LEFT) * (bin + 0.5) / r->bins,
                    base - TALLEST * r->heights[i * r->bins + bin]);
        fprintf(file, " %d %.1f'/>\n", RIGHT, base);
        if (i % grd_ceil_div(r->ridges, MOST_LABELS) == 0)
            fprintf(file, "<text x='%d' y='%.1f' text-anchor='end'>%.7g</text>\n", LEFT - 6,
                    base + 4, r->labels[i]);
    }
    fputs("</svg>\n", file);
}
