// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "support/base.h"
#include "support/plot/gnuplot.h"
#include "support/plot/plot.h"

/* A line with more points keeps the lowest and highest in each of this many strips. */
#define STRIPS 4000
/* More are drawn small, so that they fit a page. */
#define ROOMY_PANELS 9
#define COMPACT_TICKS 6

/* Okabe and Ito's colours, which stay apart for colour-blind readers. */
static const char *const colours[] = { "#0072b2", "#d55e00", "#009e73", "#cc79a7",
				       "#e69f00", "#56b4e9", "#000000", "#999999" };

struct text {
	FILE *stream;
	char *data;
	size_t size;
};

struct panel {
	struct text settings, clauses, data;
	bool log_x, log_y;
	double x_span; /* if it was given */
	bool has_data, has_legend, ends_row;
	size_t series;
	char **span_labels;
	size_t span_count;
};

struct plot {
	char *title;
	int columns;
	struct panel **panels;
	size_t count;
};

static const struct format {
	const char *ending, *terminal;
	double unit; /* of its size, in pixels */
} formats[] = {
	{ ".png", "pngcairo font 'sans,10'", 1 },
	{ ".svg", "svg font 'sans,13' background 'white'", 1 },
	{ ".pdf", "pdfcairo font 'sans,13'", 100 },
};

static void text_open(struct text *text)
{
	text->stream = open_memstream(&text->data, &text->size);
	if (!text->stream)
		abort();
}

static const char *text_get(struct text *text)
{
	fflush(text->stream);
	return text->data;
}

static void text_close(struct text *text)
{
	fclose(text->stream);
	free(text->data);
}

static const struct format *find_format(const char *path)
{
	const char *ending = strrchr(path, '.');

	for (size_t i = 0; ending && i < ARRAY_SIZE(formats); i++) {
		if (!strcasecmp(ending, formats[i].ending))
			return &formats[i];
	}
	hrpinn_error_set(EINVAL, "%s: expected a picture's name that ends in .png, .svg or .pdf",
			 path);
	return NULL;
}

int plot_check(const char *path)
{
	return find_format(path) ? gnuplot_run("", 0, NULL) : -EINVAL;
}

struct plot *plot_create(const char *title, int columns)
{
	struct plot *plot = NEW(struct plot, 1);

	plot->title = title ? xstrdup(title) : NULL;
	plot->columns = MAX(columns, 1);
	return plot;
}

void plot_free(struct plot *plot)
{
	if (!plot)
		return;
	for (size_t i = 0; i < plot->count; i++) {
		struct panel *panel = plot->panels[i];

		text_close(&panel->settings);
		text_close(&panel->clauses);
		text_close(&panel->data);
		for (size_t j = 0; j < panel->span_count; j++)
			free(panel->span_labels[j]);
		free(panel->span_labels);
		free(panel);
	}
	free(plot->panels);
	free(plot->title);
	free(plot);
}

static bool can_show(double value, bool log)
{
	return isfinite(value) && (!log || value > 0);
}

static void set_axis(FILE *script, const char *name, const struct plot_axis *axis)
{
	fprintf(script, "set %slabel ", name);
	gnuplot_string(script, axis->label);
	fprintf(script, "\nset format %s '%%g'\n", name);
	if (axis->log)
		fprintf(script, "set logscale %s\n", name);
	if (axis->low < axis->high && can_show(axis->low, axis->log) && isfinite(axis->high))
		fprintf(script, "set %srange [%.17e:%.17e]\n", name, axis->low, axis->high);
}

void plot_panel(struct plot *plot, const struct plot_panel *description)
{
	struct panel *panel = NEW(struct panel, 1);
	FILE *settings;

	*APPEND(plot->panels, plot->count) = panel;
	text_open(&panel->settings);
	text_open(&panel->clauses);
	text_open(&panel->data);
	panel->x_span = description->x.high - description->x.low;
	panel->log_x = description->x.log;
	panel->log_y = description->y.log;
	settings = panel->settings.stream;
	fputs("set title ", settings);
	gnuplot_string(settings, description->title);
	fputc('\n', settings);
	set_axis(settings, "x", &description->x);
	set_axis(settings, "y", &description->y);
	set_axis(settings, "cb", &description->z);
}

static struct panel *latest(struct plot *plot)
{
	if (!plot->count)
		plot_panel(plot, &(struct plot_panel){});
	return plot->panels[plot->count - 1];
}

void plot_end_row(struct plot *plot)
{
	latest(plot)->ends_row = true;
}

void plot_ticks(struct plot *plot, const char *const *names, size_t count)
{
	FILE *settings = latest(plot)->settings.stream;

	fprintf(settings, "set xrange [-0.5:%g]\nset xtics %s (", count - 0.5,
		count > 5 ? "rotate by 30 right" : "");
	for (size_t i = 0; i < count; i++) {
		const char *from = names[i] ?: "";
		char *name __autofree = NEW(char, 2 * strlen(from) + 1);

		/* A tick's label is a format. */
		for (char *to = name; *from; from++) {
			if (*from == '%')
				*to++ = '%';
			*to++ = *from;
		}
		fputs(i ? ", " : "", settings);
		gnuplot_string(settings, name);
		fprintf(settings, " %zu", i);
	}
	fputs(")\n", settings);
}

static const char *colour(size_t index)
{
	return colours[index % ARRAY_SIZE(colours)];
}

static void end_clause(struct panel *panel, const char *label)
{
	panel->has_legend |= label && *label;
	fputs(" title ", panel->clauses.stream);
	gnuplot_string(panel->clauses.stream, label);
	fputs(", ", panel->clauses.stream);
}

struct curve {
	const double *x, *y;
	size_t count;
};

static double curve_x(const struct curve *curve, size_t i)
{
	return curve->x ? curve->x[i] : (double)i;
}

static bool is_shown(const struct panel *panel, const struct curve *curve, size_t i)
{
	return can_show(curve_x(curve, i), panel->log_x) && can_show(curve->y[i], panel->log_y);
}

static void put_point(struct panel *panel, const struct curve *curve, size_t i)
{
	panel->has_data = true;
	fprintf(panel->data.stream, "%.15g %.10g\n", curve_x(curve, i), curve->y[i]);
}

static double position(const struct panel *panel, const struct curve *curve, size_t i)
{
	return panel->log_x ? log(curve_x(curve, i)) : curve_x(curve, i);
}

/* 0 if the curve is too short to thin, or turns back as a phase portrait does. */
static double strip_width(const struct panel *panel, const struct curve *curve)
{
	size_t first = curve->count, last = 0;

	if (curve->count < 4 * STRIPS)
		return 0;
	for (size_t i = 0; i < curve->count; i++) {
		if (!is_shown(panel, curve, i))
			continue;
		if (first < i && curve_x(curve, i) < curve_x(curve, last))
			return 0;
		first = MIN(first, i);
		last = i;
	}
	if (first >= last)
		return 0;
	return (position(panel, curve, last) - position(panel, curve, first)) / STRIPS;
}

/* Writes the strip that starts at point @first, and returns where the next one starts. */
static size_t put_strip(struct panel *panel, const struct curve *curve, size_t first, double width)
{
	double edge = position(panel, curve, first) + width;
	size_t low = first, high = first, i;

	put_point(panel, curve, first);
	for (i = first + 1; width > 0 && i + 1 < curve->count; i++) {
		if (!is_shown(panel, curve, i) || position(panel, curve, i) >= edge)
			break;
		low = curve->y[i] < curve->y[low] ? i : low;
		high = curve->y[i] > curve->y[high] ? i : high;
	}
	if (MIN(low, high) > first)
		put_point(panel, curve, MIN(low, high));
	if (low != high)
		put_point(panel, curve, MAX(low, high));
	return i;
}

void plot_series(struct plot *plot, enum plot_style style, const char *label, const double *x,
		 const double *y, size_t count)
{
	static const char *const styles[] = {
		[PLOT_LINE] = "lines lw 1.5",
		[PLOT_DASHED] = "lines lw 1.5 dt 2",
		[PLOT_POINTS] = "points pt 7 ps 0.7",
		[PLOT_LINE_POINTS] = "linespoints lw 1.5 pt 7 ps 0.7",
		[PLOT_MARKS] = "points pt 7 ps 0.25",
		[PLOT_OUTLINE] = "lines lw 1.5 dt 2",
	};
	struct panel *panel = latest(plot);
	struct curve curve = { x, y, count };
	double width = style == PLOT_POINTS || style == PLOT_MARKS ? 0 : strip_width(panel, &curve);

	fprintf(panel->clauses.stream, "'-' using 1:2 with %s lc rgb '%s'", styles[style],
		style >= PLOT_MARKS ? "#ff3020" : colour(panel->series++));
	end_clause(panel, label);
	for (size_t i = 0; i < count;) {
		if (is_shown(panel, &curve, i)) {
			i = put_strip(panel, &curve, i, width);
			continue;
		}
		if (i && is_shown(panel, &curve, i - 1))
			fputc('\n', panel->data.stream);
		i++;
	}
	fputs("e\n", panel->data.stream);
}

void plot_span(struct plot *plot, const char *label, double x0, double x1)
{
	static const char fill[] = "fs transparent solid 0.18 noborder";
	struct panel *panel = latest(plot);
	size_t i = 0;

	if (!can_show(x0, panel->log_x) || !can_show(x1, panel->log_x))
		return;
	while (i < panel->span_count && strcmp(panel->span_labels[i], label ?: ""))
		i++;
	if (i == panel->span_count) {
		*APPEND(panel->span_labels, panel->span_count) = xstrdup(label ?: "");
		fprintf(panel->clauses.stream, "keyentry with boxes %s lc rgb '%s'", fill,
			colour(i + 1));
		end_clause(panel, label);
	}
	fprintf(panel->settings.stream,
		"set object rect from first %.15e, graph 0 to first %.15e, graph 1 behind fc rgb '%s' %s\n",
		x0, x1, colour(i + 1), fill);
}

void plot_heat_map(struct plot *plot, const double *z, size_t columns, size_t rows, double x0,
		   double x1, double y0, double y1)
{
	struct panel *panel = latest(plot);

	if (columns < 2 || rows < 2)
		return;
	panel->has_data = true;
	fputs("set autoscale xfix\nset autoscale yfix\nunset grid\n"
	      "set palette defined (0 '#440154', 1 '#3b528b', 2 '#21918c', 3 '#5ec962', 4 '#fde725')\n",
	      panel->settings.stream);
	fputs("'-' using 1:2:3 with image", panel->clauses.stream);
	end_clause(panel, NULL);
	for (size_t row = 0; row < rows; row++) {
		for (size_t column = 0; column < columns; column++, z++)
			fprintf(panel->data.stream, "%.15g %.15g %.7g\n",
				x0 + (x1 - x0) * column / (columns - 1),
				y0 + (y1 - y0) * row / (rows - 1), isfinite(*z) ? *z : NAN);
		fputc('\n', panel->data.stream);
	}
	fputs("e\n", panel->data.stream);
}

/* The first of 1, 2, 5, 10... times a power of ten that is not below @least. */
static double round_step(double least)
{
	double unit = pow(10, floor(log10(least))), ratio = least / unit;

	return unit * (ratio > 5 ? 10 : ratio > 2 ? 5 : ratio > 1 ? 2 : 1);
}

static void put_panel(FILE *script, struct panel *panel, bool compact)
{
	fputs("unset object\nunset logscale\nset xrange [*:*]\nset yrange [*:*]\nset cbrange [*:*]\n"
	      "set autoscale\nset xtics norotate center autofreq\nset grid lc rgb '#d8d8d8' lt 1 lw 0.5\n",
	      script);
	if (!panel->has_legend)
		fputs("unset key\n", script);
	else if (compact)
		fputs("set key inside bottom right samplen 1.5 font ',8'\n", script);
	else
		fputs("set key below Left reverse samplen 2 height 1\n", script);
	if (compact && panel->x_span > 0 && !panel->log_x)
		fprintf(script, "set xtics %.15e\n", round_step(panel->x_span / COMPACT_TICKS));
	fputs(text_get(&panel->settings), script);
	if (panel->has_data)
		fprintf(script, "plot %s\n%s", text_get(&panel->clauses), text_get(&panel->data));
	else
		fputs("set xrange [1:10]\nset yrange [1:10]\nplot NaN notitle\n", script);
}

/* The place of the panel after panel @i, which stands at @place. */
static size_t next_place(const struct plot *plot, size_t i, size_t place, size_t columns)
{
	return plot->panels[i]->ends_row ? roundup(place + 1, columns) : place + 1;
}

int plot_write(const struct plot *plot, const char *path)
{
	const struct format *format = find_format(path);
	size_t columns, rows, places = 0;
	bool compact = plot->count > ROOMY_PANELS;
	struct text script;
	int ret;

	if (!format)
		return -EINVAL;
	if (!plot->count)
		return fail(EINVAL, "%s: there is nothing to draw", path);
	columns = MIN((size_t)plot->columns, plot->count);
	for (size_t i = 0; i < plot->count; i++)
		places = next_place(plot, i, places, columns);
	rows = howmany(places, columns);
	text_open(&script);
	fprintf(script.stream, "set encoding utf8\nset terminal %s noenhanced size %g,%g\n",
		format->terminal, MAX(1000, (compact ? 340 : 520) * columns) / format->unit,
		MAX(560, (compact     ? 220 :
			  columns > 1 ? 420 :
					260) *
				 rows) /
			format->unit);
	fprintf(script.stream, "set multiplot layout %zu,%zu", rows, columns);
	if (plot->title) {
		fputs(" title ", script.stream);
		gnuplot_string(script.stream, plot->title);
	}
	fputs("\nset tics nomirror out scale 0.5\n", script.stream);
	/* Panels above one another share their edges, and so their x axes line up. */
	if (columns == 1 && rows > 1)
		fputs("set lmargin 13\n", script.stream);
	if (compact)
		fputs("set tics font ',8'\nset xlabel offset 0,0.7\nset title offset 0,-0.7\n",
		      script.stream);
	for (size_t i = 0, place = 0; i < plot->count; i++) {
		size_t next = next_place(plot, i, place, columns);

		put_panel(script.stream, plot->panels[i], compact);
		while (++place < next && i + 1 < plot->count)
			fputs("set multiplot next\n", script.stream);
	}
	fputs("unset multiplot\n", script.stream);
	text_get(&script);
	ret = gnuplot_run(script.data, script.size, path);
	text_close(&script);
	return ret;
}
