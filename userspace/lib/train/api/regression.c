// SPDX-License-Identifier: GPL-2.0 OR MIT
/* hrpinn_fit.h: the checks and reports around regression and PINNs. */
#include <math.h>
#include <string.h>

#include "model/public.h"
#include "support/entry.h"
#include "train/api/shape.h"
#include "train/fit/compiled.h"
#include "train/pinn/pinn.h"
#include "train/report.h"

/* Programs compute in floats, and scaling must stay well inside their range. */
#define MAX_VALUE 1e30
#define MAX_ITERATIONS 10000000
/* Unless the user cut it short, a PINN's default recipe has failed with a larger relative error. */
#define FAILED 0.05

/* Gives the architecture, or an error. */
static int check_recipe(const struct hrpinn_network_options *network, uint32_t recipe,
			uint32_t iterations)
{
	if (recipe > HRPINN_RECIPE_PAPER)
		return fail(EDOM, "there is no recipe %u", recipe);
	if (iterations > MAX_ITERATIONS)
		return fail(EDOM, "expected at most %d iterations", MAX_ITERATIONS);
	return shape_architecture(network, ARCH_ERKAN);
}

static json_t *describe(const struct model *model, enum hrpinn_recipe recipe, int iterations)
{
	char text[128];

	net_describe(model->net, text, sizeof(text));
	return json_pack("{s:s, s:I, s:s, s:i}", "network", text, "weights",
			 (json_int_t)model->net->weights, "recipe", recipe_names[recipe],
			 "iterations", iterations);
}

/* Takes over @model and @report. The first survives only success and a stop. */
static int deliver(struct hrpinn_trained *trained, struct model *model, json_t *report, int ret)
{
	trained->report = json_finish(report);
	if (ret && ret != -EINTR)
		model_free(model);
	else
		trained->model = model_wrap(model, "the fitted network");
	return ret;
}

static int check_samples(const struct hrpinn_samples *samples)
{
	if (samples->rows < HRPINN_FIT_MIN_ROWS || samples->rows > HRPINN_FIT_MAX_ROWS)
		return fail(EINVAL, "found %zu rows; expected %d to %d", samples->rows,
			    HRPINN_FIT_MIN_ROWS, HRPINN_FIT_MAX_ROWS);
	if (samples->inputs < 1 || samples->inputs > HRPINN_FIT_MAX_INPUTS)
		return fail(EINVAL, "found %u inputs; expected 1 to %d", samples->inputs,
			    HRPINN_FIT_MAX_INPUTS);
	for (size_t k = 0; k < samples->rows; k++) {
		for (size_t i = 0; i <= samples->inputs; i++) {
			double value = i < samples->inputs ? samples->x[k * samples->inputs + i] :
							     samples->y[k];

			if (!(fabs(value) <= MAX_VALUE))
				return fail(ERANGE, "row %zu: found %g; expected a size up to %g",
					    k, value, MAX_VALUE);
		}
	}
	return 0;
}

static int choose_fit(struct fit_options *chosen, const struct hrpinn_samples *samples,
		      const struct hrpinn_fit_options *options)
{
	int architecture = check_recipe(&options->network, options->recipe, options->iterations);

	if (architecture < 0)
		return architecture;
	if ((options->per_edge || options->fixed_widths) && architecture != ARCH_ERKAN)
		return fail(EDOM, "per-edge and fixed widths are for the architecture erkan");
	if (options->unscaled && options->recipe != HRPINN_RECIPE_PAPER)
		return fail(EDOM, "unscaled samples are for the paper's recipe");
	if (!isfinite(options->curriculum) || !isfinite(options->entropy))
		return fail(EDOM, "the curriculum and the entropy must be finite");
	*chosen = fit_defaults(options->recipe, architecture, (int)samples->inputs, samples->rows);
	chosen->shape.per_edge = options->per_edge;
	chosen->fixed_widths = options->fixed_widths;
	chosen->unscaled = options->unscaled;
	chosen->curriculum = fmax(options->curriculum ?: chosen->curriculum, 0);
	chosen->entropy = fmax(options->entropy ?: chosen->entropy, 0);
	chosen->iterations = (int)options->iterations ?: chosen->iterations;
	chosen->seed = options->seed;
	return shape_apply(&chosen->shape, &options->network);
}

/* A model file holds UTF-8, so a name that is not, or is cut inside a letter, keeps its ASCII. */
static void name_port(struct port *port, const char *name)
{
	json_auto_t *valid = NULL;

	snprintf(port->name, sizeof(port->name), "%s", name);
	valid = json_string(port->name);
	for (char *c = port->name; !valid && *c; c++)
		*c = *c & 0x80 ? '?' : *c;
}

static json_t *name_ports(struct model *model, const struct hrpinn_samples *samples)
{
	json_t *inputs = json_array();

	for (int i = 0; i <= model->net->in; i++) {
		struct port *port = i < model->net->in ? &model->in[i] : model->out;

		if (samples->names && samples->names[i] && *samples->names[i])
			name_port(port, samples->names[i]);
		if (port != model->out)
			json_array_append_new(inputs, json_string(port->name));
	}
	return json_pack("{s:o, s:s, s:I}", "inputs", inputs, "target", model->out->name, "rows",
			 (json_int_t)samples->rows);
}

static int assess_fit(json_t *report, const struct model *model, const struct samples *samples,
		      enum hrpinn_recipe recipe, const struct fit_report *result)
{
	struct compiled_score score;
	int ret = compiled_score(model, samples, &score);

	if (ret)
		return ret;
	/* A column such as a time stamp can vary by less than a float resolves. */
	if (!(sqrt(score.mse) <= 1.5 * result->rmse + 1e-3 * model->out->scale))
		return fail(
			ERANGE,
			"the fit's error is %.3g, but %.3g in the floats that programs use; subtract the offset from a column that varies little beside its size",
			result->rmse, sqrt(score.mse));
	json_object_set_new(report, "rmse", json_finite(sqrt(score.mse)));
	if (recipe == HRPINN_RECIPE_PAPER) {
		json_object_set_new(report, "held_out_rmse", json_finite(result->held_out_rmse));
	} else {
		json_object_set_new(report, "noise", json_finite(result->noise));
		json_object_set_new(report, "effective_weights", json_finite(result->freedom));
	}
	json_object_set_new(report, "worst_case_cost_cycles", json_integer(score.cycles));
	return 0;
}

int hrpinn_fit(const struct hrpinn_samples *samples, const struct hrpinn_fit_options *options,
	       const struct hrpinn_progress *progress, struct hrpinn_trained *trained)
{
	LIBRARY_ENTRY(-ENOMEM);
	const struct samples given = { samples->rows, (int)samples->inputs, (double *)samples->x,
				       (double *)samples->y };
	struct fit_options chosen;
	struct fit_report result;
	struct model *model;
	struct watch watch;
	json_t *report;
	int ret;

	*trained = (struct hrpinn_trained){};
	ret = check_samples(samples) ?:
		      choose_fit(&chosen, samples, options ?: &(struct hrpinn_fit_options){});
	if (ret)
		return ret;
	watch_init(&watch, progress);
	watch_stage(&watch, "fit");
	chosen.watch = &watch;
	model = fit(&given, &chosen, &result);
	if (!model)
		return -errno;
	report = name_ports(model, samples);
	json_object_update_new(report, describe(model, chosen.recipe, result.iterations));
	ret = result.stopped ? fail(EINTR, "interrupted") :
			       assess_fit(report, model, &given, chosen.recipe, &result);
	return deliver(trained, model, report, ret);
}

static int choose_pinn(struct pinn_options *chosen, const struct hrpinn_pinn_options *options,
		       struct watch *watch, const struct hrpinn_progress *progress)
{
	int ret = shape_apply(&chosen->shape, &options->network);
	enum activation activation = chosen->shape.activation;

	if (ret)
		return ret;
	if (activation == ACT_RELU || activation == ACT_LEAKY_RELU)
		return fail(EDOM, "found the activation %s; expected one with a second derivative",
			    activation_names[activation]);
	if (options->points > HRPINN_PINN_MAX_POINTS)
		return fail(EDOM, "expected at most %d points", HRPINN_PINN_MAX_POINTS);
	chosen->points = options->points ?: chosen->points;
	chosen->iterations = (int)options->iterations ?: chosen->iterations;
	chosen->seed = options->seed;
	chosen->watch = watch;
	watch_init(watch, progress);
	watch_stage(watch, "pinn");
	return 0;
}

/* Takes over @model and @exact, which has no rows after a stop. */
static int deliver_pinn(struct hrpinn_trained *trained, struct model *model,
			const struct hrpinn_pinn_options *options, const struct pinn_report *result,
			struct samples exact)
{
	json_t *report = describe(model, options->recipe, result->iterations);
	struct compiled_score score;
	int ret = result->stopped ? fail(EINTR, "interrupted") :
				    compiled_score(model, &exact, &score);

	samples_release(&exact);
	json_object_set_new(report, "loss", json_finite(result->loss));
	if (ret)
		return deliver(trained, model, report, ret);
	json_object_set_new(report, "mse", json_finite(score.mse));
	json_object_set_new(report, "relative_l2", json_finite(score.relative));
	json_object_set_new(report, "max_error", json_finite(score.worst));
	json_object_set_new(report, "worst_case_cost_cycles", json_integer(score.cycles));
	if (options->recipe == HRPINN_RECIPE_DEFAULT && !options->iterations &&
	    score.relative > FAILED)
		ret = fail(
			ERANGE,
			"the solution is off by %.3g%%, so no model was written; try larger widths, more points or more iterations",
			100 * score.relative);
	return deliver(trained, model, report, ret);
}

int hrpinn_pinn_oscillator(const struct hrpinn_oscillator *equation,
			   const struct hrpinn_pinn_options *options,
			   const struct hrpinn_progress *progress, struct hrpinn_trained *trained)
{
	LIBRARY_ENTRY(-ENOMEM);
	const struct hrpinn_pinn_options asked = options ? *options :
							   (struct hrpinn_pinn_options){};
	int architecture = check_recipe(&asked.network, asked.recipe, asked.iterations);
	struct pinn_options chosen;
	struct pinn_report result;
	struct model *model;
	struct watch watch;

	*trained = (struct hrpinn_trained){};
	if (architecture < 0)
		return architecture;
	if (!(equation->zeta >= 0 && equation->omega > 0 && equation->duration > 0) ||
	    !isfinite(equation->zeta + equation->position + equation->velocity))
		return fail(EDOM, "expected finite values, with omega and the duration above 0");
	chosen = oscillator_defaults(equation, asked.recipe, architecture);
	if (choose_pinn(&chosen, &asked, &watch, progress))
		return -EDOM;
	model = oscillator_solve(equation, &chosen, &result);
	return model ? deliver_pinn(trained, model, &asked, &result, oscillator_grid(equation)) :
		       -errno;
}

int hrpinn_pinn_burgers(const struct hrpinn_burgers *equation,
			const struct hrpinn_pinn_options *options,
			const struct hrpinn_progress *progress, struct hrpinn_trained *trained)
{
	LIBRARY_ENTRY(-ENOMEM);
	const struct hrpinn_pinn_options asked = options ? *options :
							   (struct hrpinn_pinn_options){};
	int architecture = check_recipe(&asked.network, asked.recipe, asked.iterations);
	struct pinn_options chosen;
	struct pinn_report result;
	struct model *model;
	struct watch watch;

	*trained = (struct hrpinn_trained){};
	if (architecture < 0)
		return architecture;
	if (!(equation->left < equation->right && equation->duration > 0) ||
	    !isfinite(equation->duration))
		return fail(EDOM,
			    "expected a right end above the left one, and a duration above 0");
	chosen = burgers_defaults(asked.recipe, architecture);
	if (choose_pinn(&chosen, &asked, &watch, progress))
		return -EDOM;
	model = burgers_solve(equation, &chosen, &result);
	if (!model)
		return -errno;
	return deliver_pinn(trained, model, &asked, &result,
			    result.stopped ? (struct samples){} : burgers_grid(equation));
}
