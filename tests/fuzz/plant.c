// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Whatever parses must be a sound graph, take steps, compile, and read back after it is edited. */
#include <assert.h>
#include <string.h>

#include "support/base.h"
#include "runtime/hrpinn.h"
#include "model/compile/compile.h"
#include "model/reference.h"
#include "model/sensitivity.h"
#include "model/step_check.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_graph(const struct plant *plant)
{
	for (int i = 0; i < plant->nodes; i++) {
		const struct expr *node = &plant->node[i];

		for (int k = 0; k < expr_operands(node->kind); k++)
			assert(node->operand[k] >= 0 && node->operand[k] < i);
	}
}

static void check_edits(struct plant *plant)
{
	char *text __autofree = NULL;
	struct plant *again;

	/* Constants and the length of a delay line may depend on the step. */
	if (!plant->lines && !strstr(plant->text, "dt"))
		plant->step = 0.125;
	plant->integrator = (plant->integrator + 1) % 4;
	plant->substeps = 3;
	plant->interpolate = !plant->interpolate;
	for (int i = 0; i < plant->parameters; i++)
		plant_set_parameter(plant, i, -0.1 * i);
	text = plant_text(plant);
	again = plant_parse(text, "edited");
	if (!again) {
		/* New values may leave a starting value undefined. */
		assert(strstr(hrpinn_error(), "starting value"));
		return;
	}
	assert(again->step == plant->step && again->integrator == plant->integrator);
	assert(again->substeps == 3 && again->interpolate == plant->interpolate);
	assert(again->states == plant->states && again->nodes == plant->nodes);
	for (int i = 0; i < plant->parameters; i++)
		assert(again->parameter[i].value == plant->parameter[i].value);
	plant_free(again);
}

static void differentiate(const struct model *model, const double *state, const double *input)
{
	struct evaluator *evaluator =
		evaluator_create(model, BY_STATES | BY_INPUTS | BY_PARAMETERS);
	double *space __autofree = NEW(double, evaluator->space), next[PLANT_MAX_STATES];
	double *jacobian __autofree =
		NEW(double, (size_t)evaluator->columns[EVALUATE_STEP] * model->plant->states);
	struct evaluation evaluation;

	evaluation_init(&evaluation, evaluator, space);
	evaluate(&evaluation, EVALUATE_STEP, state, input, input, next, jacobian);
	evaluator_free(evaluator);
}

static void take_steps(struct plant *plant)
{
	double state[PLANT_MAX_STATES] = { 1, -2 }, input[PLANT_MAX_INPUTS] = { 3 };
	const struct model model = { .plant = plant };
	double output[PLANT_MAX_OUTPUTS];
	struct reference *reference;
	struct program program;

	plant_drop_residual(plant);
	check_graph(plant);
	/* Longer steps would only slow the search. */
	plant->substeps = MIN(plant->substeps, 2);
	model_check_step(&model, state, input, NULL);
	differentiate(&model, state, input);
	reference = reference_create(&model);
	for (int step = 0; step < 3; step++)
		reference_step(reference, state, input, input);
	reference_output(reference, state, input, output);
	reference_free(reference);
	if (!compile(&model, NULL, &program))
		program_release(&program);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text __autofree = strndup((const char *)data, size);
	struct plant *plant = plant_parse(text, "fuzz"), *copy;

	if (!plant) {
		assert(!strncmp(hrpinn_error(), "fuzz:", strlen("fuzz:")));
		return 0;
	}
	check_graph(plant);
	copy = plant_copy(plant);
	check_edits(copy);
	take_steps(plant);
	plant_free(copy);
	plant_free(plant);
	return 0;
}
