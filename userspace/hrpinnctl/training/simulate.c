// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "hrpinnctl/common/scenario.h"
#include "hrpinnctl/training/outcome.h"
#include "hrpinnctl/training/scoring.h"
#include "model/hrpinn_plant.h"
#include "support/output.h"
#include "support/table/writer.h"

#define MAX_STEPS 10000000
#define USUAL_STEPS 400
#define PAPER_TRAJECTORIES 8
#define PAPER_SPREAD 2

struct request {
	struct scenario_options given;
	struct hrpinn_simulation simulation;
	long trajectories, steps, seed, dwell;
	const char *output;
};

static int write_rows(const struct request *r, const struct hrpinn_runner *runner,
		      const double *row)
{
	const struct hrpinn_variable *signal = hrpinn_runner_signals(runner);
	const struct hrpinn_info *info = hrpinn_runner_info(runner);
	size_t width = info->states + info->inputs + info->outputs;
	struct time_axis axis = time_axis_of(0, info->step);
	struct table_writer out = { .stream = stdout };

	if (r->output)
		table_writer_to_file(&out, r->output);
	if (r->trajectories > 1)
		table_put_text(&out, HRPINN_TRAJECTORY_COLUMN);
	table_put_text(&out, "t");
	/* The inputs come first. */
	for (size_t i = 0; i < width; i++)
		table_put_text(&out, signal[i < info->inputs		    ? info->states + i :
					    i < info->inputs + info->states ? i - info->inputs :
									      i]
					     .name);
	table_end_row(&out);
	for (long k = 0; k < r->trajectories; k++) {
		for (size_t t = 0; t < r->simulation.samples; t++, row += width) {
			if (r->trajectories > 1)
				table_put_count(&out, k);
			table_put_time(&out, &axis, t);
			table_put_doubles(&out, row, width);
			table_end_row(&out);
		}
	}
	return table_writer_finish(&out);
}

static int record(struct request *r, const struct hrpinn_runner *runner)
{
	const struct hrpinn_model *model = hrpinn_runner_model(runner);
	double *state __autofree = scoring_parse_state(model, r->given.state);
	struct hrpinn_simulation *simulation = &r->simulation;
	struct scenario scenario __release_scenario = {};
	double *rows __autofree = NULL;
	int ret = 0;

	if (r->given.inputs || r->given.hold)
		ret = scenario_read(&scenario, runner, &r->given);
	if (!ret && r->given.inputs)
		ret = scenario_steps(&scenario, &r->given, &r->steps);
	if (ret)
		return ret;
	simulation->trajectories = r->trajectories;
	simulation->samples = (r->steps < 0 ? USUAL_STEPS : r->steps) + 1;
	simulation->state = state;
	simulation->inputs = scenario.inputs;
	simulation->input_rows = scenario.rows;
	simulation->dwell = r->dwell;
	simulation->seed = r->seed;
	rows = hrpinn_simulate(model, simulation, &cli_silent);
	return rows ? write_rows(r, runner, rows) : -errno;
}

static int guard(const struct request *r, const char *source, const struct hrpinn_model *model)
{
	int ret = output_guard(r->output, OUTPUT_TABLE, source, r->given.inputs);

	for (unsigned int i = 0; !ret && hrpinn_model_table_file(model, i); i++)
		ret = output_guard(r->output, OUTPUT_TABLE, hrpinn_model_table_file(model, i));
	return ret;
}

static int run(int argc, char **argv)
{
	const struct source_options how = { .runner.backend = HRPINN_RUN_REFERENCE };
	struct request r = { .simulation.amplitude = 1, .steps = -1, .seed = 1, .dwell = 50 };
	double spread = NAN;
	const struct cli_option options[] = {
		OPT_STRING("output,o", &r.output, "FILE", "write the rows there, not to stdout"),
		OPT_INTEGER("trajectories", &r.trajectories, "N", 1, 100000,
			    "default 1, or 8 for duffing and vdp"),
		OPT_INTEGER("steps", &r.steps, "N", 1, MAX_STEPS, "of each (default 400)"),
		OPT_STATE(&r.given),
		OPT_NUMBER(
			"spread", &spread, "DISTANCE", 0, 1e30,
			"of random starts around that state (default 0, or 2 for duffing and vdp)"),
		OPT_INPUTS(&r.given),
		OPT_NUMBER("amplitude", &r.simulation.amplitude, "SIZE", 0, 1e30,
			   "of the random steps that otherwise drive each input (default 1)"),
		OPT_NUMBER("level", &r.simulation.level, "VALUE", -1e30, 1e30,
			   "around which they lie (default 0)"),
		OPT_INTEGER("dwell", &r.dwell, "STEPS", 1, MAX_STEPS,
			    "the longest that one lasts (default 50)"),
		OPT_NUMBER("noise", &r.simulation.noise, "SIGMA", 0, 1e30,
			   "added to every state and output"),
		OPT_INTEGER("seed", &r.seed, "N", 0, UINT32_MAX, "default 1"),
		{}
	};
	const char *source = cli_parse(argc, argv, "PLANT|duffing|vdp", options).value[0];
	struct hrpinn_model *truth __autofree_model = hrpinn_paper_plant(source);
	struct hrpinn_runner *runner __autoclose = truth ? source_create(truth, &how) :
							   source_open(source, &how);
	bool paper = truth && !r.given.state;

	if (!runner || source_need_states(runner))
		return -EINVAL;
	if (!hrpinn_runner_model(runner))
		return fail(EINVAL, "%s is a compiled program; expected a plant", source);
	r.trajectories = r.trajectories ?: paper ? PAPER_TRAJECTORIES : 1;
	r.simulation.spread = isnan(spread) ? paper * PAPER_SPREAD : spread;
	return guard(&r, source, hrpinn_runner_model(runner)) ?: record(&r, runner);
}

COMMAND(run, "simulate", "make recordings from a plant that is fully known");
