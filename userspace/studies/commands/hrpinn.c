// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The HRPINN paper's sixteen models (arXiv:2608.00737), and an ablation of its recipe. */
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "support/host/host.h"
#include "support/output.h"
#include "studies/commands/frame.h"
#include "model/compile/compile.h"
#include "model/quant/divergence.h"
#include "model/quant/quantize.h"
#include "model/paper/discovery.h"
#include "train/simulate.h"
#include "train/identify/train.h"
#include "model/paper/twister.h"

#define PAPER_MODELS 8

enum {
	SYSTEM,
	CONFIG
};
enum {
	R2,
	VALIDATION,
	SECONDS,
	WEIGHTS,
	CYCLES,
	INT16_STEP,
	INT8_STEP
};

static const char *const systems[] = { "duffing", "vdp", NULL };
static const char *const measures[] = { "discovery_r2",	       "validation", "seconds",	  "weights",
					"u74_cycles_estimate", "int16_step", "int8_step", NULL };

#define KAN(g, ...) { .architecture = ARCH_KAN, .grid = (g), .width = { 2, __VA_ARGS__, 1 } }
#define MLP(...) { .architecture = ARCH_MLP, .width = { 2, __VA_ARGS__, 1 } }
/* As the authors train, but for windows that span two trajectories and their faulty grid update. */
#define ADAM(updates, sparsity)                                                           \
	{                                                                                 \
		.optimise.optimiser = OPTIMISER_ADAM, .window = 19, .no_surrogate = true, \
		.regularisation = {                                                       \
			-1,                                                               \
			(sparsity),                                                       \
			(sparsity),                                                       \
			(updates)                                                         \
		}                                                                         \
	}

static const struct config {
	const char *name;
	struct net_shape shape;
	struct train_options options;
	double paper[2]; /* Table I's R^2; for the deep Duffing KAN, the model that they deployed */
} configs[] = {
	{ "kan_very_small", KAN(5, 4), .paper = { 0.914, 0.743 } },
	{ "kan_small", KAN(5, 8), .paper = { 0.874, 0.785 } },
	{ "kan_wide", KAN(5, 16), .paper = { 0.468, -0.602 } },
	{ "kan_deep", KAN(5, 8, 8), .paper = { 0.655, 0.754 } },
	{ "mlp_tiny", MLP(8, 8), .paper = { 0.906, 0.622 } },
	{ "mlp_small", MLP(16, 16), .paper = { 0.937, 0.879 } },
	{ "mlp_medium", MLP(32, 32), .paper = { 0.951, 0.879 } },
	{ "mlp_large", MLP(64, 64), .paper = { 0.932, 0.898 } },
	{ "no_guide", KAN(5, 8), .options.no_surrogate = true },
	{ "adam", KAN(5, 8), .options = ADAM(5, 0) },
	{ "adam_grid_3", KAN(3, 8), .options = ADAM(5, 0) },
	{ "adam_grid_8", KAN(8, 8), .options = ADAM(5, 0) },
	{ "adam_sparse_low", KAN(5, 8), .options = ADAM(5, 1e-4) },
	{ "adam_sparse_high", KAN(5, 8), .options = ADAM(5, 1e-2) },
	{ "adam_fixed_grid", KAN(5, 8), .options = ADAM(0, 0) },
	{ "adam_restless_grid", KAN(5, 8), .options = ADAM(1, 0) },
};

struct paper_study {
	struct study_options frame;
	int system[ARRAY_SIZE(systems)], config[ARRAY_SIZE(configs)];
	const char *models;
	int error;
};

/* A negative @seed is left out. The caller frees it. */
static char *model_path(const struct paper_study *study, const char *directory, const int *level,
			long seed)
{
	return xasprintf(seed < 0 ? "%s/%s_%s.safetensors" : "%s/%s_%s-%ld.safetensors", directory,
			 systems[study->system[level[SYSTEM]]],
			 configs[study->config[level[CONFIG]]].name, seed);
}

static struct model *learn(const char *system, const struct config *config, long seed,
			   double *measure)
{
	struct model *truth = simulate_truth(system), *model = NULL;
	/* The paper's recordings last 20 s, and its seeds are 1 to 5. */
	struct hrpinn_simulation simulation = { 8, 401, .spread = 2, .seed = seed };
	struct train_options options = config->options;
	struct plant *plant = plant_builtin(system);
	struct net_shape shape = config->shape;
	struct dataset all, data, validation;
	struct train_report report = {};

	while (shape.width[shape.depth + 1])
		shape.depth++;
	options.optimise.seed = seed;
	if (!simulate(truth, &simulation, NULL, &all)) {
		uint64_t start = host_clock_ns(CLOCK_THREAD_CPUTIME_ID);

		dataset_split(&all, plant, TRAIN_VALIDATION_SHARE, &data, &validation);
		model = train_model(plant, &shape, &data, &validation, &options, &report);
		measure[SECONDS] = 1e-9 * (double)(host_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start);
		measure[VALIDATION] = report.validation;
		train_report_release(&report);
		dataset_release(&all);
		dataset_release(&validation);
		dataset_release(&data);
	}
	plant_free(plant);
	model_free(truth);
	return model;
}

/* Table II: the median step at which a rollout diverges when everything is rounded. */
static void measure_divergence(const struct model *model, double *measure)
{
	double *tape __autofree = NEW(double, net_tape_size(model->net));
	double start[2 * PAPER_STARTS];
	struct protocol protocol = { .start = start,
				     .starts = PAPER_STARTS,
				     .steps = PAPER_STEPS,
				     .threshold = PAPER_THRESHOLD };
	struct calibration calibration;
	struct twister twister;
	int ret;

	twister_seed(&twister, PAPER_START_SEED);
	for (size_t k = 0; k < ARRAY_SIZE(start); k++)
		start[k] = twister_uniform(&twister, -PAPER_START_REACH, PAPER_START_REACH);
	calibration_of(&calibration, model);
	ret = protocol_prepare(&protocol, model);
	for (int bits = 16; !ret && bits >= 8; bits -= 8) {
		struct model *rounded = quantize_per_tensor(model, bits);
		struct emulation emulation = { rounded, &calibration, bits,
					       EMULATE_INPUT | EMULATE_ACTIVATIONS | EMULATE_STATE,
					       tape };

		measure[bits == 8 ? INT8_STEP : INT16_STEP] =
			protocol_measure(&protocol, &emulation).step;
		model_free(rounded);
	}
	free(protocol.truth);
}

/* A model that does not compile, or that blows up unrounded, is left without that measure. */
static void measure_deployment(const struct model *model, double *measure)
{
	struct program program;

	measure_divergence(model, measure);
	if (compile(model, NULL, &program))
		return;
	measure[CYCLES] = program.cost;
	program_release(&program);
}

static int run(void *context, const struct study_job *job, double *measure)
{
	const struct paper_study *study = context;
	const char *system = systems[study->system[job->level[SYSTEM]]];
	char *path __autofree = model_path(study, study->frame.directory, job->level, job->seed);
	struct model *model =
		learn(system, &configs[study->config[job->level[CONFIG]]], job->seed, measure);
	int ret;

	if (!model)
		return -EINVAL;
	measure[R2] = discovery_model_r2(discovery_truth(system), model);
	measure[WEIGHTS] = (double)model->net->weights;
	if (study->config[job->level[CONFIG]] < PAPER_MODELS)
		measure_deployment(model, measure);
	ret = model_write(model, path);
	model_free(model);
	return ret;
}

static int copy_model(const struct paper_study *study, const int *level, long seed)
{
	char *from __autofree = model_path(study, study->frame.directory, level, seed);
	char *to __autofree = model_path(study, study->models, level, -1);
	size_t size;
	void *bytes __autofree = file_read(from, MODEL_MAX_FILE_SIZE, &size);

	return bytes ? output_guard(to, OUTPUT_MODEL) ?: file_write(to, bytes, size) : -EIO;
}

static void add_number(json_t *row, const char *key, double value)
{
	json_object_set_new(row, key, report_number(value));
}

static json_t *make_row(const struct study_results *results, const int *level)
{
	struct paper_study *study = results->study->context;
	double paper = configs[study->config[level[CONFIG]]].paper[study->system[level[SYSTEM]]] ?:
			       NAN;
	size_t count, middle = 0;
	double *r2 __autofree = study_select(results, level, R2, &count);
	double *sorted __autofree = xmemdup(r2, count * sizeof(*r2));
	json_t *row = study_row(results, level);

	/* Of an even number of seeds, the worse of the two in the middle. */
	sort_doubles(sorted, count);
	while (middle + 1 < count && r2[middle] != sorted[(count - 1) / 2])
		middle++;
	add_number(row, "weights", study_median(results, level, WEIGHTS));
	add_number(row, "discovery_r2", r2[middle]);
	add_number(row, "worst", sorted[0]);
	add_number(row, "best", sorted[count - 1]);
	add_number(row, "paper_r2", paper);
	add_number(row, "error_ratio", (1 - r2[middle]) / (1 - paper));
	add_number(row, "median_seed", (double)(results->first_seed + middle));
	add_number(row, "seconds", study_median(results, level, SECONDS));
	for (int m = CYCLES; m <= INT8_STEP; m++) {
		double *value __autofree = study_select(results, level, m, &count);

		add_number(row, measures[m], value[middle]);
	}
	if (study->models && !isnan(paper))
		study->error = study->error ?:
				       copy_model(study, level, results->first_seed + (long)middle);
	return row;
}

static json_t *tabulate(const struct study_results *results)
{
	int level[STUDY_MAX_FACTORS] = {};
	json_t *table = json_array();

	do
		json_array_append_new(table, make_row(results, level));
	while (study_next(results, level));
	return table;
}

static int cmd_hrpinn(int argc, char **argv)
{
	static const struct study_figure figure = { .title = "Discovery R^2, median of the seeds",
						    .x = "config",
						    .y = "discovery_r2",
						    .series = "system" };
	struct paper_study s = { .frame = STUDY_DEFAULTS(5) };
	const char *names[ARRAY_SIZE(configs) + 1] = {}, *which_systems = NULL, *which = NULL;
	bool no_ablation = false;
	const struct cli_option options[] = {
		OPT_STRING("systems", &which_systems, "NAME,...",
			   "of duffing and vdp (default both)"),
		OPT_STRING("configs", &which, "NAME,...", "rows of the table (default all)"),
		OPT_FLAG("no-ablation", &no_ablation, "only the paper's eight networks"),
		OPT_STRING("models", &s.models, "DIR", "copy the median seed's models there"),
		STUDY_OPTIONS(&s.frame, "5"),
		{}
	};
	struct study study = { .name = "hrpinn", .measures = measures, .run = run, .context = &s };

	s.frame.first_seed = 1;
	cli_parse(argc, argv, "", options);
	if (s.models && s.frame.only_seed >= 0)
		cli_usage_error("--models needs all the seeds, not --seed");
	if (s.models && mkdir(s.models, 0777) && errno != EEXIST)
		return fail(errno, "%s: %m", s.models);
	for (size_t i = 0; i < (no_ablation ? PAPER_MODELS : ARRAY_SIZE(configs)); i++)
		names[i] = configs[i].name;
	study.factor[SYSTEM] = study_choose("system", "systems", which_systems, systems, s.system);
	study.factor[CONFIG] = study_choose("config", "configs", which, names, s.config);
	return study_command(&study, &s.frame, tabulate, &figure) ?: s.error;
}

COMMAND(cmd_hrpinn, "study hrpinn", "the HRPINN paper's sixteen models, and its ablation");
