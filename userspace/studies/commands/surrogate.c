// SPDX-License-Identifier: GPL-2.0 OR MIT
/* HRPINNs of each architecture from few, noisy trajectories: their accuracy beside their cost. */
#include <float.h>
#include <math.h>

#include "studies/commands/fits.h"
#include "runtime/hrpinn.h"
#include "model/compile/compile.h"
#include "model/paper/discovery.h"
#include "train/fit/compiled.h"
#include "train/simulate.h"
#include "train/identify/train.h"

#define STATES 2
#define TRAINING_SAMPLES 201
#define TEST_SAMPLES 101
#define TEST_TRAJECTORIES 16
#define TEST_SEED (STUDY_MAX_SEED * 2U)

enum {
	SYSTEM,
	TRAJECTORIES,
	NOISE,
	ARCH
};
enum {
	WEIGHTS,
	R2,
	RMSE,
	CYCLES,
	SECONDS
};

static const char *const systems[] = { "duffing", "vdp", NULL };
static const char *const measures[] = { "weights",	"discovery_r2",
					"rollout_rmse", "worst_case_cost_cycles",
					"seconds",	NULL };

struct surrogate_study {
	struct fit_study fits; /* whose samples are trajectories */
	int system[ARRAY_SIZE(systems)];
};

/* About a hundred weights each. */
static struct net_shape residual_shape(enum architecture architecture)
{
	if (architecture == ARCH_MLP)
		return stack_shape(ARCH_MLP, STATES, 8, 2);
	return stack_shape(architecture, STATES, 4, 1);
}

static int record(const char *system, const struct hrpinn_simulation *simulation,
		  struct dataset *data)
{
	struct model *truth = simulate_truth(system);
	int ret = truth ? simulate(truth, simulation, NULL, data) : -errno;

	model_free(truth);
	return ret;
}

/* Free runs of the compiled program from the true starts. A blow-up gives the largest float. */
static double rollout_error(struct hrpinn *engine, const struct dataset *test)
{
	double sum = 0, count = 0;

	for (size_t k = 0; k < test->trajectories; k++) {
		const double *truth = test->trajectory[k].measured;
		double state[STATES] = { truth[0], truth[1] };

		for (size_t step = 1; step < test->trajectory[k].samples; step++) {
			if (hrpinn_step(engine, state, NULL, NULL))
				return FLT_MAX;
			for (int i = 0; i < STATES; i++, count++)
				sum += pow(state[i] - truth[step * test->channels + i], 2);
		}
	}
	return sqrt(sum / count);
}

static int score(const struct model *model, const char *system, double *measure)
{
	static const struct hrpinn_simulation unseen = { .trajectories = TEST_TRAJECTORIES,
							 .samples = TEST_SAMPLES,
							 .seed = TEST_SEED,
							 .spread = 2 };
	struct dataset test = {};
	struct program program;
	struct hrpinn *engine;
	int ret = compile(model, NULL, &program);

	if (ret)
		return ret;
	engine = hrpinn_open_image(program.image, program.image->size, HRPINN_BACKEND_USER);
	ret = engine ? record(system, &unseen, &test) : -errno;
	if (!ret) {
		measure[WEIGHTS] = (double)model->net->weights;
		measure[R2] = discovery_model_r2(discovery_truth(system), model);
		measure[RMSE] = rollout_error(engine, &test);
		measure[CYCLES] = program.cost;
	}
	dataset_release(&test);
	hrpinn_close(engine);
	program_release(&program);
	return ret;
}

/* The truth's physics and integrator, without its unknown term. */
static struct model *learn(const struct fit_study *fits, const struct study_job *job,
			   const char *system, struct dataset *data)
{
	struct net_shape shape = residual_shape(fits->architecture[job->level[ARCH]]);
	struct train_options options = {
		.optimise = { .iterations = (int)fits->iterations, .seed = job->seed },
	};
	struct plant *plant = plant_builtin(system);
	struct dataset training, validation;
	struct train_report report = {};
	struct model *model;

	plant->integrator = INTEGRATOR_RK4;
	dataset_split(data, plant, TRAIN_VALIDATION_SHARE, &training, &validation);
	model = train_model(plant, &shape, &training, &validation, &options, &report);
	train_report_release(&report);
	dataset_release(&training);
	dataset_release(&validation);
	plant_free(plant);
	return model;
}

/* One model of each system and architecture is kept, for measuring what a step really takes. */
static int keep(const struct fit_study *fits, const struct study_job *job, const char *system,
		const struct model *model)
{
	char *path __autofree = xasprintf("%s/surrogate-%s-%s.safetensors", fits->frame.directory,
					  system,
					  architecture_names[fits->architecture[job->level[ARCH]]]);

	if (job->seed != fits->frame.first_seed ||
	    job->level[TRAJECTORIES] != fits->samples.count - 1 ||
	    job->level[NOISE] != fits->noise.count - 1)
		return 0;
	return model_write(model, path);
}

static int run(void *context, const struct study_job *job, double *measure)
{
	const struct surrogate_study *study = context;
	const char *system = systems[study->system[job->level[SYSTEM]]];
	struct hrpinn_simulation simulation = {
		.trajectories = (size_t)study->fits.samples.value[job->level[TRAJECTORIES]],
		.samples = TRAINING_SAMPLES,
		.seed = job->seed,
		.spread = 2,
		.noise = study->fits.noise.value[job->level[NOISE]],
	};
	struct dataset data = {};
	int ret = record(system, &simulation, &data);
	double start = thread_seconds();
	struct model *model = ret ? NULL : learn(&study->fits, job, system, &data);

	measure[SECONDS] = thread_seconds() - start;
	if (!ret)
		ret = model ? score(model, system, measure) : -errno;
	if (!ret)
		ret = keep(&study->fits, job, system, model);
	model_free(model);
	dataset_release(&data);
	return ret;
}

static int cmd_surrogate(int argc, char **argv)
{
	static const struct study_figure figure = { .title = "Free-running error against cost",
						    .x = "worst_case_cost_cycles",
						    .y = "rollout_rmse",
						    .series = "arch",
						    .panel = "system",
						    .log_x = true,
						    .log_y = true,
						    .scatter = true };
	struct surrogate_study s = { .fits = { .frame = STUDY_DEFAULTS(5),
					       .samples = NUMBERS(1, 2, 4, 8),
					       .noise = NUMBERS(0, 0.01, 0.03, 0.1) } };
	const char *chosen = NULL;
	const struct cli_option options[] = {
		OPT_ARCHITECTURES(&s.fits),
		OPT_STRING("systems", &chosen, "NAME,...", "of duffing and vdp (default both)"),
		OPT_NUMBERS("trajectories", &s.fits.samples, "N,...",
			    "of 10 s each (default 1,2,4,8)"),
		OPT_NUMBERS("noise", &s.fits.noise, "SIGMA,...",
			    "on both states (default 0,0.01,0.03,0.1)"),
		OPT_INTEGER("iterations", &s.fits.iterations, "N", 1, 100000,
			    "at most this many for each stage of training"),
		STUDY_OPTIONS(&s.fits.frame, "5"),
		{}
	};
	struct study study = {
		.name = "surrogate", .measures = measures, .run = run, .context = &s
	};

	cli_parse(argc, argv, "", options);
	study.factor[SYSTEM] = study_choose("system", "systems", chosen, systems, s.system);
	study.factor[TRAJECTORIES] = count_factor("trajectories", &s.fits.samples, 1, 1000);
	study.factor[NOISE] = noise_factor(&s.fits.noise);
	study.factor[ARCH] = architecture_factor(&s.fits);
	return fit_study_command(&study, &s.fits, tabulate_medians, &figure);
}

COMMAND(cmd_surrogate, "study surrogate", "HRPINNs of each architecture from few, noisy runs");
