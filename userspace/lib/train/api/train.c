// SPDX-License-Identifier: GPL-2.0 OR MIT
/* hrpinn_train(): from the public options to a training, and from that to a model and a report. */
#include <math.h>
#include <omp.h>
#include <string.h>

#include "model/public.h"
#include "support/entry.h"
#include "train/api/findings.h"
#include "train/api/shape.h"
#include "train/score/score.h"

#define HIDDEN_UNITS 8

static int check_options(const struct hrpinn_train_options *o)
{
	const struct hrpinn_network_options *net = &o->network;
	double penalties[] = { o->rate, o->l1, o->edge_entropy, o->curriculum, o->entropy };

	if (o->init && o->physics_only)
		return fail(EDOM, "a model to go on from is not for the physics only");
	if ((o->init || o->physics_only) &&
	    (net->architecture || net->activation || net->width_count || net->grid || net->order))
		return fail(EDOM, "with %s there is no network to choose",
			    o->init ? "a model to go on from" : "the physics only");
	if (!(o->validation_share <= 0.9))
		return fail(EDOM, "expected a validation share of at most 0.9");
	if (o->window > HRPINN_MAX_WINDOW)
		return fail(EDOM, "expected a window of at most %d steps", HRPINN_MAX_WINDOW);
	if (o->start > HRPINN_START_ESTIMATED || o->threads > 1024 || !isfinite(o->stiffness) ||
	    (o->iterations | o->grid_updates) > INT32_MAX)
		return fail(EDOM, "the start, threads, stiffness or iterations are out of range");
	for (size_t i = 0; i < ARRAY_SIZE(penalties); i++)
		if (!(penalties[i] >= 0 && isfinite(penalties[i])))
			return fail(EDOM, "found a rate or penalty of %g; expected a size",
				    penalties[i]);
	return 0;
}

static struct train_options translate(const struct hrpinn_train_options *o, struct watch *watch)
{
	return (struct train_options){
		.optimise = { .optimiser = o->adam ? OPTIMISER_ADAM : OPTIMISER_LM,
			      .iterations = (int)o->iterations,
			      .seed = o->seed,
			      .rate = o->rate,
			      .batch = o->batch },
		.window = o->window,
		.start = o->start,
		.state = o->state,
		.no_surrogate = o->no_surrogate,
		.regularisation = { o->stiffness, o->l1, o->edge_entropy, (int)o->grid_updates,
				    o->curriculum, o->entropy },
		.standard_errors = true,
		.watch = watch,
	};
}

/* The plant with its residuals, which a model without a network has dropped. */
static struct plant *whole_plant(const struct hrpinn_model *model)
{
	char *text __autofree = model->model->plant ? plant_text(model->model->plant) : NULL;

	if (!text)
		hrpinn_error_set(EINVAL, "%s is a bare network; expected a plant", model->origin);
	return text ? plant_parse(text, model->origin) : NULL;
}

/* The network of @init joins the plant, which takes that model's values of what it trains. */
static struct model *graft(const struct plant *plant, const struct hrpinn_model *init)
{
	const struct model *from = init->model;
	struct model *model =
		model_create(plant_copy(plant), from->net ? net_copy(from->net) : NULL);

	if (!model) {
		hrpinn_error_prefix("going on from %s", init->origin);
		return NULL;
	}
	for (int i = 0; model->net && i < model->net->in + model->net->out; i++) {
		int in = model->net->in;
		struct port *port = i < in ? &model->in[i] : &model->out[i - in];
		struct port given = i < in ? from->in[i] : from->out[i - in];

		memcpy(given.name, port->name, sizeof(given.name));
		*port = given;
	}
	for (int i = 0; from->plant && i < plant->parameters; i++) {
		struct plant_parameter *p = &model->plant->parameter[i];

		for (int k = 0; p->trainable && k < from->plant->parameters; k++)
			if (!strcmp(p->name, from->plant->parameter[k].name))
				p->value = fmin(fmax(from->plant->parameter[k].value, p->low),
						p->high);
	}
	return model;
}

static struct model *run(const struct plant *plant, struct dataset *data,
			 const struct hrpinn_train_options *o, struct watch *watch,
			 struct train_report *report)
{
	struct train_options options = translate(o, watch);
	int architecture = shape_architecture(&o->network, ARCH_KAN);
	struct net_shape shape[PLANT_MAX_RESIDUALS];

	if (o->init) {
		struct model *start = graft(plant, o->init);

		return start ? train_further(start, &data[0], &data[1], &options, report) : NULL;
	}
	if (architecture < 0)
		return NULL;
	for (int k = 0; k < plant->networks; k++) {
		const struct plant_network *line = &plant->network[k];

		shape[k] = (struct net_shape){
			architecture, 2, .width = { line->features, HIDDEN_UNITS, line->residuals }
		};
		if (shape_apply(&shape[k], &o->network))
			return NULL;
	}
	return train_model(plant, o->physics_only || !plant->residuals ? NULL : shape, &data[0],
			   &data[1], &options, report);
}

/* Sets @data[0] to the samples to train on, and @data[1] to those that are held out. */
static int divide(struct dataset *data, const struct plant *plant, const struct dataset *all,
		  const struct hrpinn_train_options *o)
{
	const struct dataset *other = o->validation ? &o->validation->data : NULL;
	double share = other ? 0 : fmax(o->validation_share ?: TRAIN_VALIDATION_SHARE, 0);
	int ret = dataset_check(all, plant) ?: other ? dataset_check(other, plant) : 0;

	if (ret)
		return ret;
	if (other && (other->channels != all->channels ||
		      memcmp(other->signal, all->signal, all->channels * sizeof(*all->signal))))
		return fail(
			EINVAL,
			"the held-out recordings measure other signals than the rest; name those to measure");
	dataset_split(all, plant, share, &data[0], &data[1]);
	if (other)
		dataset_split(other, plant, 0, &data[1], NULL);
	return 0;
}

/* A model that cannot run free may still predict a short way ahead, so this only warns. */
static void try_out(json_t *report, const struct hrpinn_model *model, struct dataset *validation,
		    const struct hrpinn_progress *progress)
{
	const struct hrpinn_runner_options how = { .backend = HRPINN_RUN_USER };
	struct hrpinn_runner *runner = hrpinn_runner_create(model, &how);
	json_t *table = NULL;

	if (runner && validation->trajectories)
		table = score_free_run(runner, validation, progress);
	if (table)
		json_object_set_new(report, "validation_free_run", table);
	else if (!runner || validation->trajectories)
		progress_note(progress, "warning: %s", hrpinn_error());
	hrpinn_runner_close(runner);
}

static int train(const struct plant *plant, struct dataset *data,
		 const struct hrpinn_train_options *options, const struct hrpinn_progress *progress,
		 struct hrpinn_trained *trained)
{
	int threads = omp_get_max_threads();
	struct train_report result;
	struct model *model;
	struct watch watch;
	json_t *report;
	bool stopped;

	watch_init(&watch, progress);
	omp_set_num_threads((int)options->threads ?: threads);
	model = run(plant, data, options, &watch, &result);
	omp_set_num_threads(threads);
	if (!model)
		return -errno;
	trained->model = model_wrap(model, "the trained model");
	report = findings_report(model, data, &result);
	if (!result.stopped) {
		findings_note(model, data, options, &result, progress);
		try_out(report, trained->model, &data[1], progress);
	}
	stopped = result.stopped || progress_report(progress, 1, "trained");
	json_object_set_new(report, "interrupted", json_boolean(stopped));
	trained->report = json_finish(report);
	train_report_release(&result);
	return stopped ? fail(EINTR, "interrupted") : 0;
}

int hrpinn_train(const struct hrpinn_model *model, const struct hrpinn_dataset *dataset,
		 const struct hrpinn_train_options *options, const struct hrpinn_progress *progress,
		 struct hrpinn_trained *trained)
{
	LIBRARY_ENTRY(-ENOMEM);
	const struct hrpinn_train_options usual = {};
	struct dataset data[2] = {};
	struct plant *plant;
	int ret;

	*trained = (struct hrpinn_trained){};
	options = options ?: &usual;
	ret = check_options(options);
	if (ret)
		return ret;
	plant = whole_plant(model);
	if (!plant)
		return -EINVAL;
	ret = start_check(plant, options->state) ?: divide(data, plant, &dataset->data, options);
	ret = ret ?: train(plant, data, options, progress, trained);
	dataset_release(&data[0]);
	dataset_release(&data[1]);
	plant_free(plant);
	return ret;
}

int hrpinn_model_delay_input(struct hrpinn_model *model, const char *input, double seconds)
{
	LIBRARY_ENTRY(-ENOMEM);
	struct plant *plant = whole_plant(model), *delayed = NULL;
	int i = 0;

	if (!plant)
		return -EINVAL;
	while (i < plant->inputs && strcmp(plant->input[i].name, input))
		i++;
	if (i < plant->inputs)
		delayed = plant_delay_input(plant, i, seconds);
	else
		hrpinn_error_set(EDOM, "%s has no input \"%s\" to delay", model->origin, input);
	plant_free(plant);
	if (!delayed)
		return -errno;
	if (!model->model->net && delayed->residuals)
		plant_drop_residual(delayed);
	plant_free(model->model->plant);
	model->model->plant = delayed;
	return 0;
}
