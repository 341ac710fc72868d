// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "hrpinnctl/training/free_run.h"
#include "hrpinnctl/training/recordings.h"
#include "hrpinnctl/trajectory.h"
#include "train/simulate.h"

#define MAX_VALUES 100000000

struct request {
	struct scenario_options given;
	struct simulation simulation;
	long trajectories, steps, seed, dwell;
	const char *output;
};

static void print_rows(FILE *stream, const struct plant *plant, const struct dataset *data)
{
	struct timeline timeline = timeline_of(0, plant->step);

	fputs(data->trajectories > 1 ? TRAJECTORY_COLUMN ",t" : "t", stream);
	for (int i = 0; i < plant->inputs; i++)
		fprintf(stream, ",%s", plant->input[i].name);
	for (int c = 0; c < data->channels; c++)
		fprintf(stream, ",%s", plant_signal(plant, c)->name);
	putc('\n', stream);
	for (size_t k = 0; k < data->trajectories; k++) {
		const struct take *take = &data->trajectory[k];

		for (size_t t = 0; t < take->samples; t++) {
			char text[NUMBER_TEXT_SIZE];

			if (data->trajectories > 1)
				fprintf(stream, "%zu,", k);
			fwrite(text, 1, timeline_format(&timeline, text, t) - text, stream);
			for (int i = 0; i < data->inputs; i++)
				fprintf(stream, ",%.12g", take->input[t * data->inputs + i]);
			for (int c = 0; c < data->channels; c++)
				fprintf(stream, ",%.12g", take->measured[t * data->channels + c]);
			putc('\n', stream);
		}
	}
}

static int write_rows(const char *path, const struct plant *plant, const struct dataset *data)
{
	char *text __autofree = NULL;
	size_t size = 0;
	FILE *stream = path ? open_memstream(&text, &size) : stdout;

	if (stream)
		print_rows(stream, plant, data);
	if (!stream || (path && fclose(stream)))
		return fail(errno, "%s: %m", path);
	return path ? file_write(path, text, size) : 0;
}

/* Sets the length of the simulation and, if the options give them, its inputs. */
static int plan(struct request *r, const struct runner *runner, double **input)
{
	const struct hrpinn_info *info = &runner->info;
	struct scenario scenario = {};
	int ret = 0;

	if (r->given.inputs || r->given.hold)
		ret = scenario_read(&scenario, runner, &r->given);
	if (!ret && r->given.inputs)
		ret = scenario_steps(&scenario, &r->given, &r->steps);
	r->simulation.samples = r->steps < 0 ? r->simulation.samples : (size_t)r->steps + 1;
	if (!ret && r->simulation.samples * r->trajectories *
				    (info->states + info->inputs + info->outputs) >
			    MAX_VALUES)
		ret = fail(EFBIG, "that would be more than %d numbers", MAX_VALUES);
	if (!ret && scenario.inputs) {
		*input = NEW(double, r->simulation.samples * info->inputs + 1);
		for (size_t k = 0; k < r->simulation.samples * info->inputs; k++) {
			size_t row = MIN(k / info->inputs, scenario.rows - 1);

			(*input)[k] = scenario.inputs[row * info->inputs + k % info->inputs];
		}
	}
	scenario_release(&scenario);
	return ret;
}

static int record(struct request *r, const struct runner *runner)
{
	const struct plant *plant = runner->model->plant;
	struct simulation *simulation = &r->simulation;
	double *input __autofree = NULL, state[HRPINN_MAX_STATES];
	struct dataset data;
	int ret = plan(r, runner, &input);

	free_run_guess(plant, r->given.state, state);
	simulation->state = state;
	simulation->input = input;
	simulation->trajectories = r->trajectories;
	simulation->seed = r->seed;
	simulation->hold = r->dwell;
	ret = ret ?: simulate(runner->model, simulation, &data);
	if (ret)
		return ret;
	ret = write_rows(r->output, plant, &data);
	dataset_release(&data);
	return ret;
}

static int run(int argc, char **argv)
{
	const struct runner_options how = { .backend = BACKEND_REFERENCE };
	struct request r = {
		.simulation = PAPER_SIMULATION(1), .steps = -1, .seed = 1, .dwell = 50
	};
	double spread = NAN;
	const struct cli_option options[] = {
		OPT_STRING("output,o", &r.output, "FILE", "write the rows there, not to stdout"),
		OPT_INTEGER("trajectories", &r.trajectories, "N", 1, 100000,
			    "default 1, or 8 for duffing and vdp"),
		OPT_INTEGER("steps", &r.steps, "N", 1, DATA_MAX_SAMPLES, "of each (default 400)"),
		OPT_STATE(&r.given),
		OPT_NUMBER(
			"spread", &spread, "DISTANCE", 0, 1e30,
			"of random starts around that state (default 0, or 2 for duffing and vdp)"),
		OPT_INPUTS(&r.given),
		OPT_NUMBER("amplitude", &r.simulation.amplitude, "SIZE", 0, 1e30,
			   "of the random steps that otherwise drive each input (default 1)"),
		OPT_NUMBER("level", &r.simulation.level, "VALUE", -1e30, 1e30,
			   "around which they lie (default 0)"),
		OPT_INTEGER("dwell", &r.dwell, "STEPS", 1, DATA_MAX_SAMPLES,
			    "the longest that one lasts (default 50)"),
		OPT_NUMBER("noise", &r.simulation.noise, "SIGMA", 0, 1e30,
			   "added to every state and output"),
		OPT_INTEGER("seed", &r.seed, "N", 0, UINT32_MAX, "default 1"),
		{}
	};
	struct runner *runner __autoclose = NULL;
	struct model *truth;
	const char *source;

	r.simulation.amplitude = 1;
	source = cli_parse(argc, argv, "PLANT|duffing|vdp", options).value[0];
	truth = simulate_truth(source);
	runner = truth ? runner_create(truth, source, &how) : free_run_open(source, &how);
	if (!runner)
		return -EINVAL;
	if (!truth || r.given.state) {
		r.simulation.trajectories = 1;
		r.simulation.spread = 0;
	}
	r.trajectories = r.trajectories ?: (long)r.simulation.trajectories;
	r.simulation.spread = isnan(spread) ? r.simulation.spread : spread;
	return record(&r, runner);
}

COMMAND(run, "simulate", "make recordings from a plant that is fully known");
