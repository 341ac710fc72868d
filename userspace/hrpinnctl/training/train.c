// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <omp.h>
#include <string.h>

#include "support/output.h"
#include "hrpinnctl/training/free_run.h"
#include "hrpinnctl/training/recordings.h"
#include "hrpinnctl/training/shape.h"
#include "train/identify/train.h"

static const char *const start_names[] = { "auto", "measured", "estimated", NULL };

struct request {
	struct recording_options reading;
	struct shape_options shape;
	struct train_options train;
	struct strings validate;
	const char *output, *init, *state;
	double share, stiffness, guess[HRPINN_MAX_STATES];
	long seed, iterations, window, batch, grid_updates, threads;
	int optimiser, start;
	bool physics_only, teacher_forcing, json;
	char label[64];
};

static void name_stage(void *label, const char *what, size_t window)
{
	snprintf(label, sizeof(((struct request *)0)->label), window ? "%s, windows of %zu" : "%s",
		 what, window);
}

static struct strings parse(struct request *r, int argc, char **argv)
{
	struct train_options *t = &r->train;
	const struct cli_option options[] = {
		OPT_STRING("output,o", &r->output, "MODEL", "the file to write"),
		SHAPE_OPTIONS(&r->shape, "kan", "8"),
		OPT_FLAG("physics-only", &r->physics_only, "fit the parameters, without a network"),
		OPT_STRING("init", &r->init, "MODEL", "go on from this model's network"),
		RECORDING_OPTIONS(&r->reading),
		OPT_NUMBER("validation", &r->share, "SHARE", 0, 0.9,
			   "of the samples, at the end, that is held out (default 0.2)"),
		OPT_STRINGS("validate", &r->validate, "FILE", "hold out all of this file instead"),
		OPT_STRING("state", &r->state, "LIST", "a guess at each trajectory's first state"),
		OPT_INTEGER("window", &r->window, "STEPS", 1, TRAIN_MAX_WINDOW,
			    "simulated from each start (default: as many as help)"),
		OPT_FLAG("teacher-forcing", &r->teacher_forcing, "the same as --window 1"),
		OPT_CHOICE("start", &r->start, start_names, "of each window (default auto)"),
		OPT_CHOICE("optimiser", &r->optimiser, optimiser_names,
			   "of the network (default lm)"),
		OPT_INTEGER("iterations", &r->iterations, "N", 1, 1000000,
			    "at most, in each stage (default 60, or 100 epochs of Adam)"),
		OPT_NUMBER("rate", &t->optimise.rate, "RATE", 1e-9, 10,
			   "Adam's first (default 0.01, or 0.001 beside the guide)"),
		OPT_INTEGER("batch", &r->batch, "N", 1, 1000000,
			    "Adam's windows a step (default 32)"),
		OPT_FLAG("no-guide", &t->no_guide, "train the network on the data alone"),
		OPT_NUMBER("stiffness", &r->stiffness, "FACTOR", 0, 1e12,
			   "of the prior that keeps weights small (default 1)"),
		OPT_NUMBER("l1", &t->l1, "WEIGHT", 0, 1e6, "penalise the edges' sizes"),
		OPT_NUMBER("edge-entropy", &t->edge_entropy, "WEIGHT", 0, 1e6,
			   "penalise the entropy of those sizes"),
		OPT_INTEGER("grid-updates", &r->grid_updates, "N", 0, 1000000,
			    "move a KAN's knots every N iterations (default never)"),
		OPT_NUMBER("curriculum", &t->curriculum, "SIGMA", 0, 10, "ER-KAN's input noise"),
		OPT_NUMBER("entropy", &t->entropy, "WEIGHT", 0, 1e6, "ER-KAN's penalty"),
		OPT_INTEGER("seed", &r->seed, "N", 0, UINT32_MAX,
			    "of the first weights (default 0)"),
		OPT_INTEGER("threads", &r->threads, "N", 1, 1024, "default: one for each core"),
		OPT_JSON(&r->json),
		{}
	};
	struct strings words = cli_parse(argc, argv, "PLANT DATA.csv...", options);
	const struct shape_options *shape = &r->shape;

	if (!r->output)
		cli_usage_error("expected -o MODEL");
	if (r->teacher_forcing && r->window > 1)
		cli_usage_error("--teacher-forcing means --window 1");
	if (r->init && r->physics_only)
		cli_usage_error("--init is not for --physics-only");
	if ((r->init || r->physics_only) && (shape->architecture >= 0 || shape->widths.count ||
					     shape->activation || shape->grid || shape->order))
		cli_usage_error("with %s there is no network to choose",
				r->init ? "--init" : "--physics-only");
	if (shape->architecture < 0)
		r->shape.architecture = ARCH_KAN;
	return words;
}

static void set_options(struct request *r, const struct plant *plant)
{
	struct train_options *t = &r->train;

	t->optimise.optimiser = r->optimiser;
	t->optimise.iterations = (int)r->iterations;
	t->optimise.batch = r->batch;
	t->optimise.seed = r->seed;
	t->optimise.monitor = cli_monitor(r->label);
	t->stage = name_stage;
	t->window = r->teacher_forcing ? 1 : r->window;
	t->start = r->start;
	t->stiffness = r->stiffness ?: -1;
	t->grid_updates = (int)r->grid_updates;
	free_run_guess(plant, r->state, r->guess);
	t->state = r->guess;
	if (r->threads)
		omp_set_num_threads((int)r->threads);
}

/* The network of --init joins the plant, which takes that model's values of what it trains. */
static struct model *graft(const struct plant *plant, const char *path)
{
	struct model *from = model_read(path), *model = NULL;

	if (!from)
		return NULL;
	model = model_create(plant_copy(plant), from->net ? net_copy(from->net) : NULL);
	if (!model)
		hrpinn_error_prefix("--init %s", path);
	for (int i = 0; model && model->net && i < model->net->in + model->net->out; i++) {
		int in = model->net->in;
		struct port *port = i < in ? &model->in[i] : &model->out[i - in];
		struct port given = i < in ? from->in[i] : from->out[i - in];

		memcpy(given.name, port->name, sizeof(given.name));
		*port = given;
	}
	for (int i = 0; model && from->plant && i < plant->parameters; i++) {
		struct plant_parameter *parameter = &model->plant->parameter[i];

		for (int k = 0; parameter->trainable && k < from->plant->parameters; k++)
			if (!strcmp(parameter->name, from->plant->parameter[k].name))
				parameter->value = from->plant->parameter[k].value;
	}
	model_free(from);
	return model;
}

/* A description, or the one inside a model. */
static struct plant *read_plant(const char *path)
{
	struct model *model = model_read(path);
	char *text __autofree = model && model->plant ? plant_text(model->plant) : NULL;

	if (model && !text)
		hrpinn_error_set(EINVAL, "%s is a bare network; expected a plant", path);
	model_free(model);
	return text ? plant_parse(text, path) : NULL;
}

static int read_data(const struct request *r, const struct plant *plant, struct strings files,
		     struct dataset *data, struct dataset *validation)
{
	struct recording_options whole = r->reading;
	int ret = recordings_read(data, plant, files.value, files.count, &r->reading);

	if (ret)
		return ret;
	if (!r->validate.count) {
		dataset_split(data, r->share, validation);
		return 0;
	}
	whole.rows.count = 0;
	ret = recordings_read(validation, plant, r->validate.value, r->validate.count, &whole);
	if (!ret && (validation->channels != data->channels ||
		     memcmp(validation->signal, data->signal, sizeof(data->signal))))
		return fail(EINVAL,
			    "%s measures other signals than %s; --measure names those to use",
			    r->validate.value[0], files.value[0]);
	return ret;
}

static struct model *fit(const struct request *r, const struct plant *plant,
			 const struct dataset *data, const struct dataset *validation,
			 struct train_report *result)
{
	struct model *start, *model;
	struct net_shape shape;

	if (r->init) {
		start = graft(plant, r->init);
		model = start ? train_further(start, data, validation, &r->train, result) : NULL;
		model_free(start);
		return model;
	}
	if (r->physics_only || !plant->residuals)
		return train_model(plant, NULL, data, validation, &r->train, result);
	shape = shape_from_options(&r->shape, plant->features, plant->residuals, (int[]){ 8, 0 });
	return train_model(plant, &shape, data, validation, &r->train, result);
}

static json_t *describe(const struct model *model, const struct dataset *data,
			const struct train_report *result)
{
	json_t *measured = json_array(), *parameters = json_object(), *errors = json_object();
	const struct plant *plant = model->plant;
	char network[128] = "none";

	if (model->net)
		net_describe(model->net, network, sizeof(network));
	for (int c = 0; c < data->channels; c++)
		json_array_append_new(measured,
				      json_string(plant_signal(plant, data->signal[c])->name));
	for (int i = 0; i < plant->parameters; i++)
		if (plant->parameter[i].trainable)
			json_object_set_new(parameters, plant->parameter[i].name,
					    report_number(plant->parameter[i].value));
	json_object_set_new(errors, "training", report_number(result->training));
	json_object_set_new(errors, "validation", report_number(result->validation));
	json_object_set_new(errors, "physics_alone", report_number(result->physics));
	return json_pack("{ss so sI sI si sb soso}", "network", network, "measured", measured,
			 "samples", (json_int_t)dataset_samples(data), "window",
			 (json_int_t)result->window, "iterations", result->iterations,
			 "interrupted", result->stopped, "parameters", parameters,
			 "relative_window_error", errors);
}

/* The model is written by now; one that cannot run free may still predict a short way ahead. */
static void try_out(json_t *report, const struct model *model, const struct request *r,
		    const struct dataset *validation)
{
	const struct runner_options how = { .backend = BACKEND_USER };
	struct runner *runner __autoclose = runner_create(model_copy(model), r->output, &how);
	const struct free_run_options start = { .warm_up = -1, .state = r->state };

	if (!runner || (validation->trajectories &&
			free_run_report(report, "validation_free_run", runner, validation, &start)))
		cli_note("warning: %s", hrpinn_error());
}

static int train(int argc, char **argv)
{
	struct request r = { .shape.architecture = -1,
			     .share = TRAIN_VALIDATION_SHARE,
			     .stiffness = 1 };
	struct strings words = parse(&r, argc, argv);
	struct strings files = { words.value + 1, words.count - 1 };
	struct plant *plant = read_plant(words.value[0]);
	struct dataset data = {}, validation = {};
	struct train_report result;
	struct model *model = NULL;
	int ret = plant ? 0 : -EINVAL;

	for (int k = 1; k < words.count; k++)
		ret = ret ?: output_check(r.output, words.value[k]);
	if (!r.init)
		ret = ret ?: output_check(r.output, words.value[0]);
	ret = ret ?: read_data(&r, plant, files, &data, &validation);
	if (!ret) {
		set_options(&r, plant);
		cli_catch_interrupts();
		model = fit(&r, plant, &data, &validation, &result);
		cli_progress_end();
		ret = model ? model_write(model, r.output) : -EINVAL;
	}
	if (!ret) {
		json_t *report = describe(model, &data, &result);

		if (result.stopped)
			cli_note("interrupted; %s is the best model so far", r.output);
		if (result.idle && !result.stopped)
			cli_note(
				"no network did better than the physics alone, so the residual is zero");
		if (result.window == 1 && !r.train.window)
			cli_note(
				"fitted to one-step errors, which find the residual itself; for accurate long runs use \"integrator rk4\", or --window");
		try_out(report, model, &r, &validation);
		report_print(r.json ? stdout : stderr, report, r.json);
	}
	model_free(model);
	dataset_release(&data);
	dataset_release(&validation);
	plant_free(plant);
	return ret;
}

COMMAND(train, "train", "fit a plant's residual and parameters to recordings");
