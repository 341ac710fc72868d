// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Whatever parses must be a sound graph, take a step, and read back after it is edited. */
#include <assert.h>
#include <string.h>

#include "support/base.h"
#include "runtime/hrpinn.h"
#include "model/reference.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_graph(const struct plant *plant)
{
	for (int i = 0; i < plant->nodes; i++) {
		const struct expr *node = &plant->node[i];

		assert(node->kind < EXPR_NEG || (node->a >= 0 && node->a < i));
		assert(node->kind < EXPR_ADD || (node->b >= 0 && node->b < i));
		assert(node->kind != EXPR_RESIDUAL || i >= plant->first_residual);
	}
	for (int i = 0; i < plant->features; i++)
		assert(plant->feature[i].node < plant->first_residual);
}

static void check_edits(struct plant *plant)
{
	char *text __autofree = NULL;
	struct plant *again;

	plant->step = 0.125;
	plant->integrator = (plant->integrator + 1) % 4;
	plant->substeps = 3;
	plant->interpolate = !plant->interpolate;
	for (int i = 0; i < plant->parameters; i++)
		plant->parameter[i].value = -0.1 * i;
	text = plant_text(plant);
	again = plant_parse(text, "edited");
	assert(again);
	assert(again->step == plant->step && again->integrator == plant->integrator);
	assert(again->substeps == 3 && again->interpolate == plant->interpolate);
	assert(again->states == plant->states && again->nodes == plant->nodes);
	for (int i = 0; i < plant->parameters; i++)
		assert(again->parameter[i].value == plant->parameter[i].value);
	plant_free(again);
}

static void take_step(struct plant *plant)
{
	double state[HRPINN_MAX_STATES] = { 1, -2 }, input[PLANT_MAX_INPUTS] = { 3 };
	const struct model model = { .plant = plant };
	double output[PLANT_MAX_OUTPUTS];
	struct reference *reference;

	plant_drop_residual(plant);
	check_graph(plant);
	reference = reference_create(&model);
	reference_step(reference, state, input, input);
	reference_output(reference, state, input, output);
	reference_free(reference);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text __autofree = strndup((const char *)data, size);
	struct plant *plant = plant_parse(text, "fuzz");

	if (!plant) {
		assert(!strncmp(hrpinn_error(), "fuzz:", strlen("fuzz:")));
		return 0;
	}
	check_graph(plant);
	check_edits(plant);
	take_step(plant);
	plant_free(plant);
	return 0;
}
