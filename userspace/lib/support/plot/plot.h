/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Pictures, drawn by gnuplot. Every call copies its data and its text. Text is shown as it
 * is, and any text may be NULL. A value that is not finite leaves a gap.
 */
#ifndef HRPINN_PLOT_H
#define HRPINN_PLOT_H

#include <stdbool.h>
#include <stddef.h>

struct plot;

/* An axis fits its data unless @low is below @high. */
struct plot_axis {
	const char *label;
	bool log;
	double low, high;
};

struct plot_panel {
	const char *title;
	struct plot_axis x, y;
	struct plot_axis z; /* the colours of a heat map */
};

enum plot_style {
	PLOT_LINE,
	PLOT_DASHED,
	PLOT_POINTS,
	PLOT_LINE_POINTS,
	PLOT_MARKS, /* small red dots, and a red line: these two show on a heat map */
	PLOT_OUTLINE,
};

/* Fails unless @path ends in .png, .svg or .pdf and gnuplot is there. Call it before long work. */
int plot_check(const char *path);

/* Panels fill rows of @columns from the top left. */
struct plot *plot_create(const char *title, int columns);
void plot_free(struct plot *plot);

/* Starts a panel; the calls below draw in the latest one. */
void plot_panel(struct plot *plot, const struct plot_panel *panel);

/* The next panel begins a row. */
void plot_end_row(struct plot *plot);

/* Replaces the numbers on the x axis: name k stands at x = k. */
void plot_ticks(struct plot *plot, const char *const *names, size_t count);

/*
 * Series take the next colour, and those with a @label are in the legend. A NULL @x counts
 * from 0. A long line is thinned to its extremes, so millions of points are welcome.
 */
void plot_series(struct plot *plot, enum plot_style style, const char *label, const double *x,
		 const double *y, size_t count);
/* Shades the panel's height from @x0 to @x1. Spans of one @label share a colour. */
void plot_span(struct plot *plot, const char *label, double x0, double x1);
/* @z[row * @columns + column] lies on an even grid from (@x0, @y0) to (@x1, @y1), at least 2x2. */
void plot_heat_map(struct plot *plot, const double *z, size_t columns, size_t rows, double x0,
		   double x1, double y0, double y1);

/* The format follows the name's ending. The file appears whole or not at all. */
int plot_write(const struct plot *plot, const char *path);

#endif /* HRPINN_PLOT_H */
