// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The derivatives of random plants and networks agree with differences.
 * HRPINN_SEEDS=N tries N seeds instead of the usual number.
 */
#include <math.h>

#include "model/plant/step.h"
#include "model/reference.h"
#include "model/sensitivity.h"
#include "tests/unit/support/random_net.h"
#include "tests/unit/support/random_plant.h"
#include "tests/unit/support/scratch.h"

#define NUDGE 1e-6
#define TOLERANCE 2e-6
#define EARLIER 8 /* rows of inputs, more than any delay */
#define MAX_ROWS 16
#define MAX_CALLS 64
#define EVERYTHING (BY_STATES | BY_INPUTS | BY_HISTORY | BY_PARAMETERS | BY_RESIDUALS | WITH_PARTS)

struct trial {
	struct model *model;
	struct evaluation evaluation;
	int seed;
	double state[MAX_ROWS], rows[(EARLIER + 1) * 2], *input;
	double added[MAX_CALLS * 4]; /* to the residuals at each call */
	double *tape;
	int compared, kinks;
};

static int seeds(void)
{
	return (int)strtol(getenv("HRPINN_SEEDS") ?: "200", NULL, 10);
}

static void network(void *context, int call, const double *feature, double *residual,
		    double *jacobian)
{
	const struct trial *trial = context;
	const struct net *net = trial->model->net;

	assert_in_range(call, 0, MAX_CALLS - 1);
	model_network(trial->model, feature, residual, trial->tape);
	for (int j = 0; j < net->out; j++)
		residual[j] += trial->added[call * net->out + j];
	if (jacobian)
		net_jacobian(net, trial->tape, jacobian);
}

/* The number that @column is the derivative by. */
static double *variable(struct trial *trial, int column)
{
	const struct evaluator *evaluator = trial->evaluation.evaluator;
	struct plant *plant = trial->model->plant;
	int k;

	if (column >= evaluator->residual_column)
		return &trial->added[column - evaluator->residual_column];
	if (column >= evaluator->parameter_column)
		return &plant->parameter[column - evaluator->parameter_column].value;
	if (column < evaluator->input_column)
		return &trial->state[column];
	if (column < evaluator->history_column)
		return &trial->input[column - evaluator->input_column];
	column -= evaluator->history_column;
	for (k = 0; column >= plant_history(plant, k); k++)
		column -= plant_history(plant, k);
	return &trial->input[k - (1 + column) * plant->inputs];
}

static void value_at(struct trial *trial, int function, double *x, double by, double *value)
{
	double old = *x;

	*x += by;
	evaluate(&trial->evaluation, function, trial->state, trial->input, NULL, value, NULL);
	*x = old;
}

static void check_function(struct trial *trial, int function)
{
	const struct evaluator *evaluator = trial->evaluation.evaluator;
	int rows = evaluator->rows[function], columns = evaluator->columns[function];
	double *jacobian __autofree = NEW(double, (size_t)rows *columns);
	double value[MAX_ROWS], plain[MAX_ROWS], above[MAX_ROWS], below[MAX_ROWS];

	evaluate(&trial->evaluation, function, trial->state, trial->input, NULL, value, jacobian);
	value_at(trial, function, trial->state, 0, plain);
	assert_memory_equal(value, plain, rows * sizeof(*value));
	for (int c = 0; c < columns; c++) {
		value_at(trial, function, variable(trial, c), NUDGE, above);
		value_at(trial, function, variable(trial, c), -NUDGE, below);
		for (int i = 0; i < rows; i++) {
			double slope = (above[i] - below[i]) / (2 * NUDGE),
			       found = jacobian[c * rows + i];
			double bend = fabs(above[i] - 2 * value[i] + below[i]) / NUDGE;

			/* At a kink the derivative is that of one side. */
			trial->compared += found != 0;
			trial->kinks += bend > 100 * TOLERANCE;
			if (!(fabs(found - slope) <= TOLERANCE * fmax(1, fabs(slope)) + bend))
				fail_msg(
					"seed %d, function %d, row %d, column %d: %.9g for %.9g\n%s",
					trial->seed, function, i, c, found, slope,
					trial->model->plant->text);
		}
	}
}

static void check_model(struct trial *trial, struct rng *rng)
{
	struct evaluator *evaluator = evaluator_create(trial->model, EVERYTHING);
	double *space __autofree = NEW(double, evaluator->space);
	const struct model *model = trial->model;

	evaluation_init(&trial->evaluation, evaluator, space);
	trial->evaluation.earlier = EARLIER;
	trial->evaluation.share = 0.7;
	trial->evaluation.context = trial;
	trial->evaluation.network = network;
	trial->tape = model->net ? NEW(double, net_tape_size(model->net)) : NULL;
	trial->input = trial->rows + EARLIER * model->plant->inputs;
	random_state(model->plant, rng, trial->state);
	for (size_t k = 0; k < ARRAY_SIZE(trial->rows); k++)
		trial->rows[k] = rng_uniform(rng, -1.5, 1.5);
	for (int function = 0; function < EVALUATOR_FUNCTIONS; function++)
		check_function(trial, function);
	free(trial->tape);
	evaluator_free(evaluator);
}

TEST(sensitivities_agree_with_differences)
{
	struct trial trial = {};

	for (trial.seed = 0; trial.seed < seeds(); trial.seed++) {
		struct rng rng = rng_seed(trial.seed, 2);

		trial.model =
			random_model(&rng, trial.seed % 2 ? trial.seed % RANDOM_NET_FAMILIES : -1);
		check_model(&trial, &rng);
		model_free(trial.model);
	}
	assert_true(trial.kinks < trial.compared / 200);
}

static const double held[] = { 0.3, -0.9 };

static void evaluate_once(const struct model *model, int function, const double *state,
			  double *value, double *jacobian)
{
	struct evaluator *evaluator = evaluator_create(model, jacobian ? BY_STATES : 0);
	double *space __autofree = NEW(double, evaluator->space);
	struct evaluation evaluation;

	evaluation_init(&evaluation, evaluator, space);
	evaluate(&evaluation, function, state, held, NULL, value, jacobian);
	evaluator_free(evaluator);
}

/* For sensitivities its stages are multiplied out, while the reference takes them as written. */
TEST(a_linear_plant_keeps_its_values_and_derivatives)
{
	static const char text[] =
		"step 0.5\nsubsteps 3\nstate x[2]\ninput u\n"
		"parameter k[3] = [0.7, 2, 3] trainable, L = 0.8 in [0, 2] trainable\n"
		"x' = [k[0] * delay(u, L) + 1 - x[0], -(x[1] - x[0]) + sin(u)] / k[1:3]";
	struct trial trial = { .model = model_create(plant_parse(text, "linear"), NULL) };
	struct reference *reference = reference_create(trial.model);
	double x[] = { 0.4, -2 }, next[2], jacobian[4];
	struct rng rng = rng_seed(0, 0);

	check_model(&trial, &rng);
	evaluate_once(trial.model, EVALUATE_STEP, x, next, jacobian);
	reference_step(reference, x, held, NULL);
	assert_true(fabs(next[0] - x[0]) + fabs(next[1] - x[1]) < 1e-14);
	reference_free(reference);
	model_free(trial.model);
}

/* A plant made by code, whose outputs are the Jacobian of a step of @model by its states. */
static struct plant *derive(const struct model *model)
{
	int n = model->plant->states, x[MAX_ROWS], next[MAX_ROWS], jacobian[MAX_ROWS * MAX_ROWS];
	struct plant *plant = plant_copy(model->plant);
	struct graph graph;
	int u[2];

	graph_init(&graph);
	for (int i = 0; i < n; i++)
		x[i] = graph_leaf(&graph, EXPR_STATE, i);
	for (int k = 0; k < plant->inputs; k++)
		u[k] = graph_leaf(&graph, EXPR_INPUT, k);
	plant_emit_step(&(struct plant_binding){ &graph, model->plant, .input = u }, next);
	graph_jacobian(&graph, next, n, x, n, jacobian);
	plant->outputs = n * n;
	plant->output = xreallocarray(plant->output, plant->outputs, sizeof(*plant->output));
	for (int k = 0; k < n * n; k++)
		plant->output[k] = (struct plant_signal){ .node = jacobian[k % n * n + k / n] };
	for (int i = 0; i < n; i++)
		plant->state[i] = (struct plant_signal){ .node = x[i], .discrete = true };
	plant->features = plant->residuals = plant->networks = plant->lines = 0;
	plant->integrator = INTEGRATOR_EULER;
	graph_release(&(struct graph){
		.node = plant->node, .array = plant->array, .arrays = plant->arrays });
	plant_take_graph(plant, &graph);
	return plant;
}

TEST(symbolic_jacobians_agree_with_the_sweeps)
{
	for (int seed = 0; seed < seeds() / 4; seed++) {
		struct rng rng = rng_seed(seed, 3);
		struct model *model =
			random_model(&rng, seed % 2 ? seed % RANDOM_NET_FAMILIES : -1);
		double x[MAX_ROWS], next[MAX_ROWS], swept[MAX_ROWS * MAX_ROWS],
			found[MAX_ROWS * MAX_ROWS];
		struct model derived = *model;

		derived.plant = derive(model);
		random_state(model->plant, &rng, x);
		evaluate_once(model, EVALUATE_STEP, x, next, swept);
		evaluate_once(&derived, EVALUATE_OUTPUTS, x, found, NULL);
		for (int k = 0; k < derived.plant->outputs; k++)
			if (!(fabs(found[k] - swept[k]) <= 1e-9 * fmax(1, fabs(swept[k]))))
				fail_msg("seed %d: %.12g for %.12g\n%s", seed, found[k], swept[k],
					 model->plant->text);
		plant_free(derived.plant);
		model_free(model);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sensitivities_agree_with_differences),
		cmocka_unit_test(a_linear_plant_keeps_its_values_and_derivatives),
		cmocka_unit_test(symbolic_jacobians_agree_with_the_sweeps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
