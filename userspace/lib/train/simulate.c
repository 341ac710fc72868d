// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "model/public.h"
#include "model/reference.h"
#include "model/step_check.h"
#include "train/simulate.h"
#include "model/paper/twister.h"

enum {
	INPUT_STREAM = 0x51,
	NOISE_STREAM
};

#define OSCILLATOR "version 1\nstep 0.05 s\nsubsteps 8\nstate x, v\nx' = v\nv' = "

struct model *simulate_truth(const char *system)
{
	if (!strcmp(system, "duffing"))
		return model_create(plant_parse(OSCILLATOR "-x - 0.2 * v - 0.3 * x^3\n", system),
				    NULL);
	if (!strcmp(system, "vdp"))
		return model_create(plant_parse(OSCILLATOR "-x + (1 - x^2) * v\n", system), NULL);
	return NULL;
}

static void make_inputs(const struct hrpinn_simulation *simulation, int inputs, struct rng *rng,
			double *input)
{
	if (simulation->inputs) {
		for (size_t t = 0; t < simulation->samples; t++)
			memcpy(input + t * inputs,
			       simulation->inputs + MIN(t, simulation->input_rows - 1) * inputs,
			       inputs * sizeof(double));
		return;
	}
	for (int i = 0; i < inputs; i++) {
		size_t left = 0;
		double level = 0;

		for (size_t t = 0; t < simulation->samples; t++, left--) {
			if (!left) {
				level = simulation->amplitude * rng_uniform(rng, -1, 1);
				left = 1 + rng_next(rng) % MAX(simulation->dwell, 1);
			}
			input[t * inputs + i] = simulation->level + level;
		}
	}
}

static int run(const struct model *model, double *state, struct take *trajectory,
	       const struct hrpinn_progress *progress)
{
	const struct plant *plant = model->plant;
	struct reference *reference = reference_create(model);
	int channels = plant->states + plant->outputs, ret = 0;

	for (size_t t = 0; t < trajectory->samples && !ret; t++) {
		const double *input = trajectory->input + t * plant->inputs;
		double *row = trajectory->measured + t * channels;

		if (t % 256 == 0)
			ret = progress_report(progress, (double)t / (double)trajectory->samples,
					      "simulating");
		if (t)
			reference_step(reference, state, input - plant->inputs, input);
		memcpy(row, state, plant->states * sizeof(double));
		reference_output(reference, state, input, row + plant->states);
		for (int c = 0; c < channels && !ret; c++)
			if (!isfinite(row[c]))
				ret = fail(ERANGE, "%s is not finite at step %zu",
					   plant_signal(plant, c)->name, t);
	}
	reference_free(reference);
	return ret;
}

int simulate(const struct model *model, const struct hrpinn_simulation *simulation,
	     const struct hrpinn_progress *progress, struct dataset *data)
{
	struct rng levels = rng_seed(simulation->seed, INPUT_STREAM);
	struct rng noise = rng_seed(simulation->seed, NOISE_STREAM);
	const struct plant *plant = model->plant;
	struct twister twister;

	*data = (struct dataset){ .states = plant->states,
				  .inputs = plant->inputs,
				  .channels = plant->states + plant->outputs };
	for (int c = 0; c < data->channels; c++)
		data->signal[c] = c;
	twister_seed(&twister, simulation->seed);
	for (size_t k = 0; k < simulation->trajectories; k++) {
		struct take *trajectory = dataset_add(data, simulation->samples);
		double state[PLANT_MAX_STATES];
		int ret;

		for (int i = 0; i < plant->states; i++) {
			state[i] = simulation->state ? simulation->state[i] : 0;
			state[i] +=
				twister_uniform(&twister, -simulation->spread, simulation->spread);
		}
		plant_confine(plant, state);
		make_inputs(simulation, plant->inputs, &levels, trajectory->input);
		ret = k ? 0 : model_check_step(model, state, trajectory->input, NULL);
		ret = ret ?: run(model, state, trajectory, progress);
		if (ret) {
			dataset_release(data);
			return fail_in(ret, "trajectory %zu", k);
		}
		for (size_t i = 0; simulation->noise && i < simulation->samples * data->channels;
		     i++)
			trajectory->measured[i] += simulation->noise * rng_normal(&noise);
	}
	return 0;
}
