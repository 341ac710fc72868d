// SPDX-License-Identifier: GPL-2.0 OR MIT
/* For each trajectory: every measurement beside its error, then the inputs and hidden states. */
#include <math.h>
#include <string.h>

#include "model/public.h"
#include "train/score/picture.h"

#define PAGE_PANELS 36 /* further trajectories are left out beyond this */
#define MAX_TRAJECTORIES 8

struct page {
	struct plot *plot;
	const struct scorer *scorer;
	const struct plant *plant;
	const struct take *take;
	const struct free_run *run;
	const char *title;
	double *t, *y;
	bool explained; /* a legend has been drawn */
};

/* The elements of a vector, such as u_0 to u_3, share a panel. */
static bool continues(const struct plant_signal *signal, int i)
{
	const char *end = strrchr(signal[i].name, '_');

	return i && end && end[1] >= '0' && end[1] <= '9' &&
	       !strncmp(signal[i].name, signal[i - 1].name, end + 1 - signal[i].name);
}

static bool is_hidden(const struct scorer *scorer, int state)
{
	return !(scorer->simulator.measured >> state & 1);
}

static bool opens_panel(const struct scorer *scorer, const struct plant_signal *signal, int i)
{
	bool state = signal == scorer->simulator.model->plant->state;

	if (state && !is_hidden(scorer, i))
		return false;
	return !continues(signal, i) || (state && !is_hidden(scorer, i - 1));
}

static void open_panel(const struct page *page, const char *label)
{
	plot_panel(page->plot, &(struct plot_panel){ .title = page->title,
						     .x = { "t (s)", false, page->t[0],
							    page->t[page->take->samples - 1] },
						     .y.label = label });
}

static void draw_column(const struct page *page, enum plot_style style, const char *label,
			const double *value, size_t stride)
{
	for (size_t k = 0; k < page->take->samples; k++)
		page->y[k] = value[k * stride];
	plot_series(page->plot, style, label, page->t, page->y, page->take->samples);
}

/* Measurements, or with @errors the model less them, at their own times and without gaps. */
static void draw_measured(const struct page *page, int c, bool errors, const char *label)
{
	const struct dataset *data = page->scorer->data;
	const struct take *take = page->take;
	double *t __autofree = NEW(double, take->samples);
	size_t count = 0;

	for (size_t k = 0; k < take->samples; k++) {
		size_t i = k * data->channels + c;

		t[count] = page->t[k] + (take->late ? take->late[i] * page->plant->step : 0);
		page->y[count] = errors ? plant_signal_error(page->plant, data->signal[c],
							     page->run->predicted[i],
							     take->measured[i]) :
					  take->measured[i];
		count += !isnan(take->measured[i]);
	}
	plot_series(page->plot, 4 * count < take->samples ? PLOT_POINTS : PLOT_LINE, label, t,
		    page->y, count);
}

static void draw_channel(struct page *page, int c)
{
	const struct dataset *data = page->scorer->data;
	const char *name = plant_signal(page->plant, data->signal[c])->name;
	char *error __autofree = xasprintf("error of %s", name);

	open_panel(page, name);
	draw_measured(page, c, false, page->explained ? NULL : "measured");
	draw_column(page, PLOT_DASHED, page->explained ? NULL : "model, running free",
		    page->run->predicted + c, data->channels);
	open_panel(page, error);
	draw_measured(page, c, true, page->explained ? NULL : "model less measured");
	if (page->run->warm_up > 1)
		plot_span(page->plot, page->explained ? NULL : "warm-up", page->t[0],
			  page->t[page->run->warm_up]);
	page->explained = true;
}

/* Gives the number of panels, and draws them if @page has a plot. */
static int draw_signals(const struct page *page, const struct plant_signal *signal, int count,
			const char *kind, const double *value, size_t stride)
{
	bool states = signal == page->plant->state;
	int panels = 0;

	for (int i = 0; i < count; i++) {
		bool opens = opens_panel(page->scorer, signal, i);
		bool alone = opens && !(i + 1 < count && continues(signal, i + 1));
		char *label __autofree = NULL;

		panels += opens;
		if (!page->plot || (states && !is_hidden(page->scorer, i)))
			continue;
		label = alone ? xasprintf("%s (%s)", signal[i].name, kind) : xasprintf("%ss", kind);
		if (opens)
			open_panel(page, label);
		draw_column(page, PLOT_LINE, alone ? NULL : signal[i].name, value + i, stride);
	}
	return panels;
}

static int draw_others(const struct page *page)
{
	const struct plant *plant = page->plant;
	int inputs = draw_signals(page, plant->input, plant->inputs, "input",
				  page->take ? page->take->input : NULL, plant->inputs);

	return inputs + draw_signals(page, plant->state, plant->states, "hidden state",
				     page->run ? page->run->rows : NULL,
				     plant->states + plant->outputs);
}

/* The file's name, and where it has several trajectories the line on which this one begins. */
static char *name_trajectory(const struct dataset *data, size_t k)
{
	const struct take *take = &data->trajectory[k];
	size_t parts = 0;

	if (!take->source)
		return data->trajectories > 1 ? xasprintf("trajectory %zu", k) : NULL;
	for (size_t other = 0; other < data->trajectories; other++)
		parts += !strcmp(data->trajectory[other].source ?: "", take->source);
	if (parts == 1)
		return xstrdup(basename(take->source));
	if (take->line && take->line[0])
		return xasprintf("%s, from line %zu", basename(take->source), take->line[0]);
	return xasprintf("%s, trajectory %zu", basename(take->source), k);
}

static int draw_trajectory(struct page *page, struct scorer *scorer, size_t k)
{
	struct take *take = &scorer->data->trajectory[k];
	char *title __autofree = name_trajectory(scorer->data, k);
	double *t __autofree = NEW(double, 2 * take->samples);
	struct free_run run;
	int ret = free_run(scorer, take, &run);
	struct page own = { page->plot, scorer, page->plant,	   take, &run,
			    title,	t,	t + take->samples, k > 0 };

	for (size_t i = 0; i < take->samples; i++)
		t[i] = take->time + (double)i * page->plant->step;
	for (int c = 0; !ret && c < scorer->data->channels; c++)
		draw_channel(&own, c);
	if (!ret)
		draw_others(&own);
	free_run_release(&run);
	return ret;
}

struct plot *picture_trajectories(struct scorer *scorer, const char *title)
{
	const struct dataset *data = scorer->data;
	struct page page = { .scorer = scorer, .plant = scorer->simulator.model->plant };
	size_t panels = 2 * data->channels + draw_others(&page);
	size_t shown = MIN(data->trajectories, MIN(MAX_TRAJECTORIES, MAX(PAGE_PANELS / panels, 1)));
	int columns = panels > 20 ? 6 : panels > 10 ? 4 : panels > 5 ? 2 : 1;

	if (shown > 1)
		columns = panels <= 6 ? (int)panels : 4;
	if (shown < data->trajectories)
		progress_note(
			scorer->progress,
			"drawing the first %zu of %zu trajectories; a range of rows picks others",
			shown, data->trajectories);
	page.plot = plot_create(title, columns);
	for (size_t k = 0; k < shown; k++) {
		if (draw_trajectory(&page, scorer, k)) {
			plot_free(page.plot);
			return NULL;
		}
		plot_end_row(page.plot);
	}
	return page.plot;
}
