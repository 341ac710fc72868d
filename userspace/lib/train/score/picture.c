// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "model/public.h"
#include "support/entry.h"
#include "support/output.h"
#include "train/identify/shooting.h"
#include "train/score/picture.h"

#define MARKS 1500
#define MARK_WINDOW 64 /* steps, over which unmeasured states are estimated */

static struct plot *draw_map(const struct scorer *scorer, const char *title)
{
	const struct simulator *simulator = &scorer->simulator;
	const struct shooting_plan plan = { .steps = MARK_WINDOW,
					    .estimate = true,
					    .budget = 64 * MARKS,
					    .guess = scorer->options.state };
	double *seen __autofree = NULL;
	struct shooting shooting;
	size_t count;

	shooting_init(&shooting, simulator, scorer->data, &plan);
	seen = shooting_visits(&shooting, VISIT_FEATURES, MARKS, &count);
	shooting_release(&shooting);
	return picture_residual(simulator->model, seen, count, title, scorer->progress);
}

static struct plot *draw_data(struct hrpinn_runner *runner, const struct hrpinn_dataset *dataset,
			      enum hrpinn_view view, const struct hrpinn_score_options *options,
			      const struct hrpinn_progress *progress)
{
	const char *title = hrpinn_runner_origin(runner);
	struct scorer scorer = {};
	struct dataset data = {};
	struct plot *plot = NULL;

	if (!scorer_copy_data(runner, dataset, &data) &&
	    !scorer_init(&scorer, runner, &data, options, progress))
		plot = view == HRPINN_VIEW_RESIDUAL ? draw_map(&scorer, title) :
						      picture_trajectories(&scorer, title);
	scorer_release(&scorer);
	dataset_release(&data);
	return plot;
}

int hrpinn_plot(struct hrpinn_runner *runner, const struct hrpinn_dataset *dataset,
		enum hrpinn_view view, const struct hrpinn_score_options *options,
		const struct hrpinn_progress *progress, const char *path)
{
	LIBRARY_ENTRY(-ENOMEM);
	const struct hrpinn_model *model = hrpinn_runner_model(runner);
	const char *title = hrpinn_runner_origin(runner);
	struct plot *plot;
	int ret;

	if (view > HRPINN_VIEW_TRAJECTORIES)
		return fail(EDOM, "there is no view %u", view);
	if (view == HRPINN_VIEW_TRAJECTORIES && !dataset)
		return fail(EDOM, "the view of trajectories needs a data file");
	if (view == HRPINN_VIEW_EDGES && dataset)
		return fail(EDOM, "the view of edges takes no data file");
	if (view != HRPINN_VIEW_TRAJECTORIES && (!model || !model->model->net))
		return fail(EINVAL, "%s has no network to draw; give a data file", title);
	ret = plot_check(path) ?: output_guard(path, OUTPUT_PICTURE);
	if (ret)
		return ret;
	if (dataset)
		plot = draw_data(runner, dataset, view, options, progress);
	else if (view == HRPINN_VIEW_EDGES)
		plot = picture_edges(model->model, title, progress);
	else
		plot = picture_residual(model->model, NULL, 0, title, progress);
	ret = plot ? plot_write(plot, path) : -errno;
	plot_free(plot);
	return ret;
}
