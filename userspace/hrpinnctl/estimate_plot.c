// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "hrpinnctl/estimate_plot.h"

#define POINTS 4096

/*
 * Each point stands for @stride rows: the first of them, but with the largest nis and alarm, and
 * with any measurement that the first lacks.
 */
struct estimate_plot {
	const struct filter_request *filter;
	const struct hrpinn_runner *runner;
	uint32_t outputs, series;
	double (*value)[POINTS]; /* the outputs, the measurements, then the time */
	uint64_t rows, stride;
};

struct estimate_plot *estimate_plot_create(const struct hrpinn_runner *runner,
					   const struct filter_request *filter)
{
	const struct hrpinn_info *info = hrpinn_runner_info(runner);
	struct estimate_plot *plot = NEW(struct estimate_plot, 1);

	plot->filter = filter;
	plot->runner = runner;
	plot->outputs = info->outputs;
	plot->series = info->outputs + filter->measurements + 1;
	plot->value = xcalloc(plot->series, sizeof(*plot->value));
	plot->stride = 1;
	return plot;
}

void estimate_plot_free(struct estimate_plot *plot)
{
	if (plot)
		free(plot->value);
	free(plot);
}

static double merged(const struct estimate_plot *plot, uint32_t series, double first, double later)
{
	if (series < plot->outputs && series + 2 >= plot->outputs)
		return fmax(first, later);
	return isnan(first) ? later : first;
}

void estimate_plot_add(struct estimate_plot *plot, double time, const double *outputs,
		       const double *measured)
{
	if (plot->rows == POINTS * plot->stride) {
		for (uint32_t s = 0; s < plot->series; s++)
			for (size_t k = 0; k < POINTS / 2; k++)
				plot->value[s][k] = merged(plot, s, plot->value[s][2 * k],
							   plot->value[s][2 * k + 1]);
		plot->stride *= 2;
	}
	for (uint32_t s = 0; s < plot->series; s++) {
		double *point = &plot->value[s][plot->rows / plot->stride], value = time;

		if (s + 1 < plot->series)
			value = s < plot->outputs ? outputs[s] : measured[s - plot->outputs];
		*point = plot->rows % plot->stride ? merged(plot, s, *point, value) : value;
	}
	plot->rows++;
}

static const double *find_output(const struct estimate_plot *plot, const char *name,
				 const char *suffix)
{
	int output = filter_output(plot->runner, name, suffix);

	return output < 0 ? NULL : plot->value[output];
}

static void draw_signal(const struct estimate_plot *plot, struct plot *picture, const char *name,
			size_t points)
{
	const double *estimate = find_output(plot, name, "_estimate"), *time;
	const double *sd = find_output(plot, name, "_sd");
	double *band __autofree = NEW(double, 2 * (2 * points + 1)), *at = band + 2 * points + 1;

	time = plot->value[plot->series - 1];
	plot_panel(picture, &(struct plot_panel){ .x.label = "t (s)", .y.label = name });
	for (uint32_t j = 0; j < plot->filter->measurements; j++)
		if (!strcmp(plot->filter->measured[j].name, name))
			plot_series(picture, PLOT_POINTS, "measured", time,
				    plot->value[plot->outputs + j], points);
	plot_series(picture, PLOT_LINE, "estimate", time, estimate, points);
	if (!sd)
		return;
	/* Both edges are one series, with a gap between them. */
	for (size_t k = 0; k < points; k++) {
		band[k] = estimate[k] - 2 * sd[k];
		band[2 * points - k] = estimate[k] + 2 * sd[k];
		at[k] = time[k];
		at[2 * points - k] = time[k];
	}
	band[points] = NAN;
	at[points] = time[points - 1];
	plot_series(picture, PLOT_DASHED, "2 standard deviations", at, band, 2 * points + 1);
}

int estimate_plot_write(const struct estimate_plot *plot, const char *path)
{
	const struct filter_request *filter = plot->filter;
	const double *time = plot->value[plot->series - 1], *alarm = plot->value[plot->outputs - 1];
	size_t points = (plot->rows + plot->stride - 1) / plot->stride;
	struct plot *picture = plot_create(NULL, filter->states > 8 ? 3 : 2);
	int ret;

	for (uint32_t i = 0; i < filter->states; i++)
		draw_signal(plot, picture, filter->state[i].name, points);
	for (uint32_t j = 0; j < filter->measurements; j++) {
		bool drawn = false;

		for (uint32_t i = 0; i < filter->states; i++)
			drawn |= !strcmp(filter->state[i].name, filter->measured[j].name);
		if (!drawn)
			draw_signal(plot, picture, filter->measured[j].name, points);
	}
	plot_panel(picture, &(struct plot_panel){ .x.label = "t (s)",
						  .y = { .label = "nis", .log = true } });
	for (size_t k = 0, from = 0; k < points; k++) {
		if (alarm[k] == 0)
			from = k + 1;
		else if (k + 1 == points || alarm[k + 1] == 0)
			plot_span(picture, "alarm", time[from], time[MIN(k + 1, points - 1)]);
	}
	plot_series(picture, PLOT_POINTS, NULL, time, plot->value[plot->outputs - 2], points);
	ret = plot_write(picture, path);
	plot_free(picture);
	return ret;
}
