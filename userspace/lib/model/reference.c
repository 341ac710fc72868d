// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "model/reference.h"

struct reference {
	const struct model *model;
	double *value; /* of each node */
	double *tape;
	void (*network)(void *context, const double *x, double *y);
	void *context;
	double scratch[PLANT_SCRATCH_VECTORS * HRPINN_MAX_STATES];
};

static void own_network(void *context, const double *x, double *y)
{
	const struct reference *reference = context;

	model_network(reference->model, x, y, reference->tape);
}

void reference_replace_network(struct reference *reference,
			       void (*network)(void *context, const double *x, double *y),
			       void *context)
{
	reference->network = network;
	reference->context = context;
}

struct reference *reference_create(const struct model *model)
{
	struct reference *reference = NEW(struct reference, 1);

	reference->model = model;
	reference->value = NEW(double, model->plant->nodes);
	if (model->net)
		reference->tape = NEW(double, net_tape_size(model->net));
	reference_replace_network(reference, own_network, reference);
	return reference;
}

void reference_free(struct reference *reference)
{
	if (!reference)
		return;
	free(reference->value);
	free(reference->tape);
	free(reference);
}

static void gather(const struct reference *reference, const struct plant_signal *signal, int count,
		   double *result)
{
	for (int i = 0; i < count; i++)
		result[i] = reference->value[signal[i].node];
}

void reference_features(struct reference *reference, const double *state, const double *input,
			double *feature)
{
	const struct plant *plant = reference->model->plant;

	plant_evaluate(plant, state, input, 0, plant->first_residual, reference->value);
	gather(reference, plant->feature, plant->features, feature);
}

static void evaluate(struct reference *reference, const double *state, const double *input)
{
	double feature[PLANT_MAX_FEATURES], residual[PLANT_MAX_RESIDUALS];
	const struct model *model = reference->model;
	const struct plant *plant = model->plant;

	reference_features(reference, state, input, feature);
	if (model->net) {
		reference->network(reference->context, feature, residual);
		for (int i = 0; i < plant->residuals; i++)
			reference->value[plant->residual[i].node] = residual[i];
	}
	plant_evaluate(plant, state, input, plant->first_residual, plant->nodes, reference->value);
}

void reference_derivative(struct reference *reference, const double *state, const double *input,
			  double *derivative)
{
	const struct plant *plant = reference->model->plant;

	evaluate(reference, state, input);
	gather(reference, plant->state, plant->states, derivative);
}

void reference_output(struct reference *reference, const double *state, const double *input,
		      double *output)
{
	const struct plant *plant = reference->model->plant;

	if (!plant->outputs)
		return;
	evaluate(reference, state, input);
	gather(reference, plant->output, plant->outputs, output);
}

static void derivative_of(void *context, const double *state, const double *input, double *rate)
{
	reference_derivative(context, state, input, rate);
}

void reference_step(struct reference *reference, double *state, const double *input,
		    const double *next_input)
{
	const struct plant_system system = { derivative_of, reference, 1, reference->scratch };

	plant_integrate(reference->model->plant, &system, state, input, next_input);
}
