#include "plot.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

enum { WIDTH = 640, HEIGHT = 320, MARGIN = 60, MOST_TICKS = 8 };

typedef struct {
    FILE *file;
    const double *losses;
    int64_t steps;
    double top; /* the loss at the upper edge */
} plot;

static double x_of(const plot *p, double step) { return WIDTH * step / fmax((double)p->steps, 1); }
static double y_of(const plot *p, double loss) { return HEIGHT * (1 - fmax(fmin(loss / p->top, 1), 0)); }

/* 1, 2 or 5 times a power of ten. */
static double tick_spacing(double range) {
    double least = range / MOST_TICKS, unit = pow(10, floor(log10(least)));
    return unit * (least <= unit ? 1 : least <= 2 * unit ? 2 : least <= 5 * unit ? 5 : 10);
}

static void draw_axes(const plot *p) {
    double spacing = tick_spacing(p->top);
    for (int i = 0; i * spacing <= p->top; i++) {
        double y = y_of(p, i * spacing);
        fprintf(p->file, "<path d='M0 %.1fH%d' stroke='#ddd'/>\n", y, WIDTH);
        fprintf(p->file, "<text x='-8' y='%.1f' text-anchor='end'>%g</text>\n", y + 4, i * spacing);
    }
    spacing = tick_spacing(fmax((double)p->steps, MOST_TICKS));
    for (int i = 0; i * spacing <= (double)p->steps; i++)
        fprintf(p->file, "<text x='%.1f' y='%d'>%.0f</text>\n", x_of(p, i * spacing), HEIGHT + 20,
                i * spacing);
    fprintf(p->file, "<text x='%d' y='%d'>step</text>\n", WIDTH / 2, HEIGHT + 42);
    fputs("<text y='-16'>loss</text>\n", p->file);
}

/* Each point is the mean of the last `window` losses. */
static void draw_curve(const plot *p, int64_t window, const char *colour) {
    fprintf(p->file, "<polyline fill='none' stroke='%s' stroke-width='1.5' points='", colour);
    double sum = 0;
    for (int64_t step = 1; step <= p->steps; step++) {
        sum += p->losses[step - 1] - (step > window ? p->losses[step - 1 - window] : 0);
        double mean = sum / (double)(step < window ? step : window);
        fprintf(p->file, "%.1f,%.1f ", x_of(p, (double)step), y_of(p, mean));
    }
    fputs("'/>\n", p->file);
}

void plot_losses(const char *path, wk_tensor *losses) {
    CHECK(losses);
    plot p = {.steps = wk_numel(losses), .top = 1e-6};
    double *values = allocate((size_t)p.steps, sizeof *values);
    CHECK(wk_read(losses, WK_F64, values, (size_t)p.steps * sizeof *values) == WK_OK);
    for (int64_t i = 0; i < p.steps; i++)
        if (isfinite(values[i])) p.top = fmax(p.top, values[i]);
    p.losses = values;
    p.file = fopen(path, "w");
    if (!p.file) fail("cannot write %s: %s", path, strerror(errno));

    fprintf(p.file,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' "
            "font-size='13' text-anchor='middle'>\n<rect width='100%%' height='100%%' fill='white'/>\n"
            "<g transform='translate(%d %d)'>\n",
            WIDTH + 2 * MARGIN, HEIGHT + 2 * MARGIN, MARGIN, MARGIN);
    draw_axes(&p);
    draw_curve(&p, 1, "#f3c9a0");
    draw_curve(&p, 1 + p.steps / 40, "#c2410c");
    fputs("</g>\n</svg>\n", p.file);
    free(values);
    if (ferror(p.file) | fclose(p.file)) fail("cannot write %s: %s", path, strerror(errno));
}
