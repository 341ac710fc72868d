// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Synthetic recordings, as rows. */
#include <math.h>
#include <string.h>

#include "model/public.h"
#include "support/entry.h"
#include "train/identify/start.h"
#include "train/simulate.h"

#define MAX_VALUES 100000000

struct hrpinn_model *hrpinn_paper_plant(const char *name)
{
	LIBRARY_ENTRY(NULL);
	struct model *truth = simulate_truth(name);

	if (!truth)
		hrpinn_error_set(ENOENT, "found \"%s\"; expected duffing or vdp", name);
	return model_wrap(truth, name);
}

static int check(const struct hrpinn_model *model, const struct hrpinn_simulation *s)
{
	const struct plant *plant = model->model->plant;

	if (!plant)
		return fail(EINVAL, "%s is a bare network; expected a plant", model->origin);
	if (!s->trajectories || !s->samples || (s->inputs && !s->input_rows))
		return fail(EDOM, "expected at least one trajectory, sample and row of inputs");
	if (!isfinite(s->spread + s->amplitude + s->level + s->noise))
		return fail(EDOM, "the spread, amplitude, level and noise must be finite");
	if ((double)s->samples * (double)s->trajectories *
		    (plant->states + plant->inputs + plant->outputs) >
	    MAX_VALUES)
		return fail(EFBIG, "that would be more than %d numbers", MAX_VALUES);
	return start_check(plant, s->state);
}

double *hrpinn_simulate(const struct hrpinn_model *model,
			const struct hrpinn_simulation *simulation,
			const struct hrpinn_progress *progress)
{
	LIBRARY_ENTRY(NULL);
	struct hrpinn_simulation started = *simulation;
	double state[PLANT_MAX_STATES], *rows, *row;
	struct dataset data;

	if (check(model, simulation))
		return NULL;
	start_guess(model->model->plant, simulation->state, state);
	started.state = state;
	if (simulate(model->model, &started, progress, &data))
		return NULL;
	rows = NEW(double, dataset_samples(&data) * (data.inputs + data.channels) + 1);
	row = rows;
	for (size_t k = 0; k < data.trajectories; k++) {
		for (size_t t = 0; t < simulation->samples; t++) {
			row = mempcpy(row, data.trajectory[k].input + t * data.inputs,
				      data.inputs * sizeof(double));
			row = mempcpy(row, data.trajectory[k].measured + t * data.channels,
				      data.channels * sizeof(double));
		}
	}
	dataset_release(&data);
	return rows;
}
