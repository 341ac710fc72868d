// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "support/base.h"
#include "hrpinnctl/energy/picture.h"
#include "support/plot/plot.h"

#define MAX_STRIPS 4000
#define SHOWN_LENGTH 48 /* of a name; paths differ at their ends */

static void draw_power(struct plot *plot, const struct trace *trace, double from, double to,
		       double width)
{
	size_t count = (size_t)((to - from) / width) + 1;
	double *time __autofree = NEW(double, count), *power __autofree = NEW(double, count);

	for (size_t i = 0; i < count; i++) {
		double start = from + (double)i * width;

		time[i] = start + width / 2 - from;
		power[i] = trace_mean(trace, start, start + width, 0.5);
	}
	plot_series(plot, PLOT_LINE, NULL, time, power, count);
}

int picture_write(const char *path, const struct recording *recording, const struct trace *trace,
		  const struct alignment *alignment)
{
	const char *emulated = json_string_value(json_object_get(recording->about, "emulated"));
	double start = alignment_apply(alignment, recording->window[0].start);
	double end = alignment_apply(alignment, recording->window[recording->windows - 1].end);
	double width = (end - start) / MAX_STRIPS;
	char *title __autofree = emulated ? xasprintf("Emulated %s", emulated) : NULL;
	struct plot *plot = plot_create(title, 1);
	int ret;

	plot_panel(plot, &(struct plot_panel){
				 .x = { "time since the recording began (s)", .high = end - start },
				 .y = { "board power (W)" },
			 });
	if (recording->meter != RECORDING_HAND)
		width = fmax(width, trace->step / 2);
	draw_power(plot, trace, start, end, width);
	for (size_t i = 1; i < recording->windows; i += 2) {
		const struct window *window = &recording->window[i];
		size_t length = strlen(window->name), cut = length - MIN(length, SHOWN_LENGTH);
		char *label __autofree = xasprintf("%s%s%s%s", window_kinds[window->kind],
						   length ? ": " : "", cut ? "..." : "",
						   window->name + cut);

		plot_span(plot, label, alignment_apply(alignment, window->start) - start,
			  alignment_apply(alignment, window->end) - start);
	}
	ret = plot_write(plot, path);
	plot_free(plot);
	return ret;
}
