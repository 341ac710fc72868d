// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "model/reference.h"
#include "model/sensitivity.h"

struct reference {
	struct evaluator *evaluator;
	struct evaluation evaluation;
	double *memory, *own_memory; /* of the delay lines */
	double *taken; /* what they take in */
	void (*network)(void *context, const double *x, double *y);
	void *context;
};

static void replaced_network(void *context, int call, const double *feature, double *residual,
			     double *jacobian)
{
	const struct reference *reference = context;

	(void)call;
	(void)jacobian;
	reference->network(reference->context, feature, residual);
}

void reference_replace_network(struct reference *reference,
			       void (*network)(void *context, const double *x, double *y),
			       void *context)
{
	reference->network = network;
	reference->context = context;
	reference->evaluation.network = replaced_network;
	reference->evaluation.context = reference;
}

void reference_use_memory(struct reference *reference, double *memory)
{
	reference->memory = memory;
	reference->evaluation.memory = memory;
}

struct reference *reference_create(const struct model *model)
{
	struct reference *reference = NEW(struct reference, 1);

	reference->evaluator = evaluator_create(model, 0);
	evaluation_init(&reference->evaluation, reference->evaluator,
			NEW(double, reference->evaluator->space));
	reference->own_memory = NEW(double, model->plant->memory);
	reference->taken = NEW(double, model->plant->lines);
	reference_use_memory(reference, reference->own_memory);
	return reference;
}

void reference_free(struct reference *reference)
{
	if (!reference)
		return;
	evaluator_free(reference->evaluator);
	free(reference->evaluation.space);
	free(reference->own_memory);
	free(reference->taken);
	free(reference);
}

void reference_reset(struct reference *reference)
{
	if (reference->evaluator->model->plant->lines)
		reference->memory[0] = 0;
}

void reference_features(struct reference *reference, const double *state, const double *input,
			double *feature)
{
	evaluate(&reference->evaluation, EVALUATE_FEATURES, state, input, NULL, feature, NULL);
}

void reference_derivative(struct reference *reference, const double *state, const double *input,
			  double *derivative)
{
	evaluate(&reference->evaluation, EVALUATE_RATES, state, input, NULL, derivative, NULL);
}

void reference_output(struct reference *reference, const double *state, const double *input,
		      double *output)
{
	evaluate(&reference->evaluation, EVALUATE_OUTPUTS, state, input, NULL, output, NULL);
}

void reference_step(struct reference *reference, double *state, const double *input,
		    const double *next_input)
{
	const struct plant *plant = reference->evaluator->model->plant;
	size_t steps = plant->lines ? (size_t)reference->memory[0] : 0;

	if (plant->lines)
		evaluate(&reference->evaluation, EVALUATE_LINES, state, input, NULL,
			 reference->taken, NULL);
	evaluate(&reference->evaluation, EVALUATE_STEP, state, input, next_input, state, NULL);
	for (int i = 0; i < plant->lines; i++)
		reference->memory[plant->line[i].ring + steps % plant->line[i].depth] =
			reference->taken[i];
	if (plant->lines)
		reference->memory[0]++;
}
