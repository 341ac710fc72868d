// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Each recipe's networks, and the scaling that makes a fit independent of the samples' units. */
#include <math.h>

#include "train/fit/modes.h"
#include "train/fit/recipe.h"
#include "train/optimise/erkan_aids.h"

/* The paper gives no number of epochs, only a patience of 500. */
#define PAPER_EPOCHS 2000
#define DEFAULT_STEPS 90

const char *const recipe_names[] = { "default", "paper", NULL };

struct net_shape stack_shape(enum architecture architecture, int inputs, int width, int layers)
{
	struct net_shape shape = {
		.architecture = architecture,
		.width = { inputs },
		.activation = architecture == ARCH_MLP ? ACT_TANH : ACT_NONE,
	};

	while (shape.depth < layers)
		shape.width[++shape.depth] = width;
	shape.width[++shape.depth] = 1;
	return shape;
}

struct net_shape paper_shape(enum architecture architecture, int inputs)
{
	struct net_shape shape = stack_shape(architecture, inputs, 32, 1);

	if (architecture == ARCH_MLP)
		return stack_shape(ARCH_MLP, inputs, 64, 2);
	if (architecture == ARCH_CHEBYKAN) {
		shape.width[1] = 16;
		shape.linear_path = true;
	}
	return shape;
}

static struct net_shape default_shape(enum architecture architecture, int inputs, size_t rows)
{
	int hidden = inputs == 1 ? 3 : MAX(MIN(2 * inputs + 4, 24), inputs);
	struct net_shape shape;

	if (rows > 1000)
		hidden += inputs == 1 ? 3 : 8;
	if (architecture == ARCH_MLP)
		return stack_shape(ARCH_MLP, inputs, hidden + 10, 2);
	shape = stack_shape(architecture, inputs, hidden, 1);
	smooth_basis(&shape, 20);
	return shape;
}

struct fit_options fit_defaults(enum hrpinn_recipe recipe, enum architecture architecture,
				int inputs, size_t rows)
{
	bool aided = architecture == ARCH_ERKAN;

	if (recipe == HRPINN_RECIPE_DEFAULT)
		return (struct fit_options){ .shape = default_shape(architecture, inputs, rows),
					     .iterations = DEFAULT_STEPS };
	return (struct fit_options){
		.recipe = HRPINN_RECIPE_PAPER,
		.shape = paper_shape(architecture, inputs),
		.curriculum = aided ? CURRICULUM_BASE : 0,
		.entropy = aided ? ENTROPY_LAMBDA : 0,
		.iterations = PAPER_EPOCHS,
	};
}

/* Maps an input's range to [-@reach, @reach], or leaves it as it is if @reach is 0. */
static void scale_input(struct port *port, double *x, size_t rows, size_t stride, double reach)
{
	port->low = x[0];
	port->high = x[0];
	for (size_t k = 0; k < rows; k++) {
		port->low = fmin(port->low, x[k * stride]);
		port->high = fmax(port->high, x[k * stride]);
	}
	if (reach == 0)
		return;
	port->offset = (port->low + port->high) / 2;
	port->scale = (port->high - port->low) / (2 * reach) ?: fabs(port->offset) ?: 1;
	for (size_t k = 0; k < rows; k++)
		x[k * stride] = (x[k * stride] - port->offset) / port->scale;
}

static void scale_target(struct port *port, struct samples *samples)
{
	port->scale = samples_deviation(samples, &port->offset);
	if (port->scale == 0)
		port->scale = fabs(port->offset) ?: 1;
	for (size_t k = 0; k < samples->rows; k++)
		samples->y[k] = (samples->y[k] - port->offset) / port->scale;
}

static int fit_model(struct model *model, const struct samples *samples,
		     const struct fit_options *options, struct fit_report *report)
{
	struct rng rng = rng_seed(options->seed, STREAM_ROWS);
	size_t *order __autofree = shuffled_rows(samples->rows, &rng);
	struct samples scaled = samples_pick(samples, order, samples->rows);
	bool paper = options->recipe == HRPINN_RECIPE_PAPER;
	double reach = options->unscaled ? 0 : paper ? 1 : MODES_REACH;
	int ret;

	for (int i = 0; i < scaled.inputs; i++)
		scale_input(&model->in[i], scaled.x + i, scaled.rows, scaled.inputs, reach);
	if (!options->unscaled)
		scale_target(model->out, &scaled);
	*report = (struct fit_report){
		.rmse = NAN, .held_out_rmse = NAN, .noise = NAN, .freedom = NAN
	};
	ret = (paper ? fit_paper : fit_evidence)(model->net, &scaled, options, report);
	samples_release(&scaled);
	if (ret)
		return ret;

	model_round(model);
	report->held_out_rmse *= model->out->scale;
	report->noise *= model->out->scale;
	if (report->stopped)
		return 0;
	report->rmse = sqrt(samples_error(samples, model));
	return isfinite(report->rmse) ? 0 : fail(ERANGE, "the fit failed: its error is not finite");
}

static int check(const struct samples *samples, const struct net *net)
{
	if (net->in != samples->inputs || net->out != 1)
		return fail(EINVAL, "the network has %d inputs and %d outputs; expected %d and 1",
			    net->in, net->out, samples->inputs);
	if (net->weights > FIT_MAX_WEIGHTS)
		return fail(E2BIG, "the network has %zu weights; expected at most %d", net->weights,
			    FIT_MAX_WEIGHTS);
	return 0;
}

struct model *fit(const struct samples *samples, const struct fit_options *options,
		  struct fit_report *report)
{
	struct rng rng = rng_seed(options->seed, STREAM_WEIGHTS);
	struct net *net = net_create(&options->shape, &rng);
	struct model *model = net ? model_create(NULL, net) : NULL;
	int ret;

	if (!model)
		return NULL;
	ret = check(samples, net) ?: fit_model(model, samples, options, report);
	if (!ret)
		return model;
	model_free(model);
	errno = -ret;
	return NULL;
}
