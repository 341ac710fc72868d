// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * All of a plant's functions are written into one graph. What depends on parameters alone is
 * computed when they change. Each function has a tape for its values, and another that also gives
 * the partial derivatives for its reverse sweeps.
 */
#include <limits.h>
#include <math.h>
#include <string.h>

#include "model/adjoint.h"
#include "model/collapse.h"
#include "model/plant/step.h"
#include "model/plant/structure.h"
#include "model/sensitivity.h"
#include "model/tape.h"

struct pass {
	struct tape tape;
	int *result; /* nodes while it is built, then slots */
};

struct function {
	struct pass values, partials;
	struct sweep *sweep;
	int sweeps;
};

/* Slots hold the states, the inputs, those at the step's end and the share; then what is fixed. */
struct tapes {
	struct graph graph;
	struct function function[EVALUATOR_FUNCTIONS];
	struct tape fixed;
	double *initial; /* the slots before the fixed tape's */
	int share, first_parameter, leaves;
	int *parameter, parameters; /* those that have slots */
	struct plant_line *line; /* with the input's number for its node */
	size_t scratch, network; /* where those parts of an evaluation's space begin */
};

struct builder {
	struct evaluator *evaluator;
	const struct plant *plant;
	struct graph *graph;
	unsigned int by;
	bool *fixed;
	int known; /* entries of @fixed */
};

/* Weights and tables are read where they stand, so a change to them goes unnoticed. */
static bool is_fixed(void *context, int node)
{
	struct builder *builder = context;

	while (builder->known <= node) {
		const struct expr *new = &builder->graph->node[builder->known];
		bool fixed = new->kind != EXPR_STATE &&new->kind != EXPR_INPUT &&new->kind !=
				     EXPR_LIST &&new->kind != EXPR_PAST &&
			     (new->kind != EXPR_ELEMENT ||
			      builder->graph->array[new->index].parameter < 0);

		for (int k = 0; k < expr_operands(new->kind); k++)
			fixed &= builder->fixed[new->operand[k]];
		*APPEND(builder->fixed, builder->known) = fixed;
	}
	return builder->fixed[node];
}

static void emit_functions(struct builder *builder)
{
	static void (*const emit[])(const struct plant_binding *binding, int *node) = {
		[EVALUATE_STEP] = plant_emit_step,	   [EVALUATE_PART] = plant_emit_step,
		[EVALUATE_OUTPUTS] = plant_emit_outputs,   [EVALUATE_RATES] = plant_emit_rates,
		[EVALUATE_FEATURES] = plant_emit_features, [EVALUATE_START] = plant_emit_start,
		[EVALUATE_LINES] = plant_emit_lines,
	};
	const struct plant *plant = builder->plant;
	int *parameter __autofree = NEW(int, plant->parameters), *rows = builder->evaluator->rows;
	struct plant_binding binding = { builder->graph, plant, .parameter = parameter };
	int share = graph_leaf(builder->graph, EXPR_INPUT, 2 * plant->inputs);

	for (int i = 0; i < plant->parameters; i++)
		if (!plant->parameter[i].in_table)
			parameter[i] = graph_leaf(builder->graph, EXPR_PARAMETER, i);
	rows[EVALUATE_STEP] = builder->by & RATES_ONLY ? 0 : plant->states;
	rows[EVALUATE_RATES] = plant->states;
	rows[EVALUATE_START] = plant->states;
	rows[EVALUATE_PART] = builder->by & WITH_PARTS ? plant->states : 0;
	rows[EVALUATE_OUTPUTS] = plant->outputs;
	rows[EVALUATE_FEATURES] = plant->features;
	rows[EVALUATE_LINES] = plant->lines;
	for (int f = 0; f < EVALUATOR_FUNCTIONS; f++) {
		struct function *function = &builder->evaluator->tapes->function[f];

		function->values.result = NEW(int, rows[f]);
		function->partials.result = NEW(int, rows[f]);
		binding.share = f == EVALUATE_PART ? share : GRAPH_ZERO;
		if (rows[f])
			emit[f](&binding, function->values.result);
		/* The reference, which has no columns, keeps the equations as they are written. */
		if (f == EVALUATE_STEP && builder->by)
			graph_collapse(builder->graph, function->values.result, rows[f], is_fixed,
				       builder);
		memcpy(function->partials.result, function->values.result, rows[f] * sizeof(int));
	}
}

static void count_columns(const struct builder *builder, int *of_parameter, int *of_line)
{
	struct evaluator *evaluator = builder->evaluator;
	const struct plant *plant = builder->plant;
	int next = builder->by & BY_STATES ? plant->states : 0;

	evaluator->input_column = next;
	next += builder->by & BY_INPUTS ? plant->inputs : 0;
	evaluator->history_column = next;
	for (int i = 0; i < plant->inputs && builder->by & BY_HISTORY; i++) {
		if (plant_history(plant, i))
			of_line[plant_input_line(plant, i)] = next;
		next += plant_history(plant, i);
	}
	evaluator->parameter_column = next;
	for (int i = 0; i < plant->parameters; i++)
		of_parameter[i] = plant->parameter[i].trainable && builder->by & BY_PARAMETERS ?
					  next++ :
					  NO_COLUMN;
	evaluator->parameters = next - evaluator->parameter_column;
	evaluator->residual_column = next;
}

/* For each node so far, but for the network's results. The caller frees it. */
static int *assign_columns(const struct builder *builder)
{
	const struct plant *plant = builder->plant;
	const struct graph *graph = builder->graph;
	int *of_parameter __autofree = NEW(int, plant->parameters);
	int *of_line __autofree = NEW(int, plant->lines), *column = NEW(int, graph->nodes);

	count_columns(builder, of_parameter, of_line);
	for (int i = 0; i < graph->nodes; i++) {
		const struct expr *node = &graph->node[i];

		column[i] = NO_COLUMN;
		if (node->kind == EXPR_STATE && builder->by & BY_STATES)
			column[i] = node->a;
		if (node->kind == EXPR_INPUT && builder->by & BY_INPUTS &&
		    node->a < 2 * plant->inputs)
			column[i] = builder->evaluator->input_column + node->a % plant->inputs;
		if (node->kind == EXPR_PAST && builder->by & BY_HISTORY)
			column[i] = of_line[node->index];
		if (node->kind == EXPR_PARAMETER)
			column[i] = of_parameter[node->a];
		if (node->kind == EXPR_ELEMENT && graph->array[node->index].parameter >= 0)
			column[i] = of_parameter[graph->array[node->index].parameter];
	}
	return column;
}

/* Numbers the calls of function @f in the order of their nodes, as its tapes do. */
static void assign_calls(const struct builder *builder, int f, int nodes, int *column)
{
	struct evaluator *evaluator = builder->evaluator;
	const struct expr *node = builder->graph->node;
	int *first __autofree = NEW(int, nodes), next = evaluator->residual_column;
	bool *used __autofree = NEW(bool, nodes), wanted = builder->by & BY_RESIDUALS;

	for (int i = 0; i < evaluator->rows[f]; i++)
		used[evaluator->tapes->function[f].values.result[i]] = true;
	expr_mark_operands(node, nodes, used);
	for (int i = 0; i < nodes; i++) {
		if (used[i] && node[i].kind == EXPR_CALL) {
			evaluator->calls[f]++;
			first[i] = next;
			next += wanted ? builder->plant->residuals : 0;
		}
		if (used[i] && node[i].kind == EXPR_RESULT && wanted)
			column[i] = first[node[i].a] + node[i].index;
	}
	evaluator->columns[f] = next;
}

static void build_sweeps(struct builder *builder)
{
	int *column __autofree = assign_columns(builder);
	const struct sweep_plan plan = { builder->graph, builder->graph->nodes, column, is_fixed,
					 builder };
	struct evaluator *evaluator = builder->evaluator;

	for (int f = 0; f < EVALUATOR_FUNCTIONS; f++) {
		struct function *function = &evaluator->tapes->function[f];
		int rows = evaluator->rows[f];

		assign_calls(builder, f, plan.nodes, column);
		if (builder->by & RATES_ONLY && f != EVALUATE_RATES)
			continue;
		for (int row = 0; evaluator->columns[f] && row < rows; row += SWEEP_LANES)
			sweep_build(APPEND(function->sweep, function->sweeps), &plan,
				    function->values.result, row, MIN(rows - row, SWEEP_LANES));
	}
}

/* Gives slots to the leaves, and then to every other node that is fixed. The caller frees them. */
static int *build_fixed(struct builder *builder)
{
	struct tapes *tapes = builder->evaluator->tapes;
	const struct graph *graph = builder->graph;
	int *slot = NEW(int, graph->nodes), *root __autofree = NULL, roots = 0;

	tapes->share = builder->plant->states + 2 * builder->plant->inputs;
	while (tapes->leaves <= tapes->share)
		*APPEND(tapes->initial, tapes->leaves) = 0;
	tapes->first_parameter = tapes->leaves;
	for (int i = 0; i < graph->nodes; i++) {
		const struct expr *node = &graph->node[i];

		slot[i] = NO_SLOT;
		if (node->kind == EXPR_STATE || node->kind == EXPR_INPUT)
			slot[i] = node->a + (node->kind == EXPR_INPUT ? builder->plant->states : 0);
		if (node->kind != EXPR_PARAMETER)
			continue;
		slot[i] = tapes->leaves;
		*APPEND(tapes->initial, tapes->leaves) = NAN; /* differs from any value */
		*APPEND(tapes->parameter, tapes->parameters) = node->a;
	}
	for (int i = 0; i < graph->nodes; i++) {
		if (graph->node[i].kind == EXPR_CONSTANT) {
			slot[i] = tapes->leaves;
			*APPEND(tapes->initial, tapes->leaves) = graph->node[i].value;
		} else if (is_fixed(builder, i)) {
			*APPEND(root, roots) = i;
		}
	}
	tape_build(&tapes->fixed, graph, root, roots, 0, slot, tapes->leaves);
	return slot;
}

static void build_pass(const struct builder *builder, struct pass *pass, int rows,
		       struct sweep *sweep, int sweeps, const int *fixed_slot)
{
	int *slot __autofree = xmemdup(fixed_slot, builder->graph->nodes * sizeof(int));
	const struct net *net = builder->evaluator->model->net;
	struct tapes *tapes = builder->evaluator->tapes;
	int *root __autofree = NULL, roots = 0;

	for (int i = 0; i < rows; i++)
		*APPEND(root, roots) = pass->result[i];
	for (int s = 0; s < sweeps; s++) {
		for (int i = 0; i < sweep[s].edges; i++)
			*APPEND(root, roots) = sweep[s].edge[i].partial;
		for (int i = 0; i < sweep[s].exits; i++)
			*APPEND(root, roots) = sweep[s].exit[i].offset;
	}
	tape_build(&pass->tape, builder->graph, root, roots,
		   net ? net->out : builder->plant->residuals, slot, tapes->fixed.slots);
	tapes->scratch = MAX(tapes->scratch, (size_t)pass->tape.slots);
	for (int i = 0; i < rows; i++)
		pass->result[i] = slot[pass->result[i]];
	for (int s = 0; s < sweeps; s++)
		sweep_locate(&sweep[s], slot);
}

static void build_tapes(struct builder *builder)
{
	struct evaluator *evaluator = builder->evaluator;
	const struct net *net = evaluator->model->net;
	int *slot __autofree = build_fixed(builder), adjoints = 0;
	struct tapes *tapes = evaluator->tapes;

	tapes->scratch = tapes->fixed.slots;
	for (int f = 0; f < EVALUATOR_FUNCTIONS; f++) {
		struct function *function = &tapes->function[f];

		if (evaluator->rows[f])
			build_pass(builder, &function->values, evaluator->rows[f], NULL, 0, slot);
		if (function->sweeps)
			build_pass(builder, &function->partials, evaluator->rows[f],
				   function->sweep, function->sweeps, slot);
		for (int s = 0; s < function->sweeps; s++)
			adjoints = MAX(adjoints, function->sweep[s].adjoints);
	}
	tapes->network = tapes->scratch + (size_t)adjoints * SWEEP_LANES;
	evaluator->space = tapes->network + (net ? net_tape_size(net) : 0);
}

struct evaluator *evaluator_create(const struct model *model, unsigned int by)
{
	struct evaluator *evaluator = NEW(struct evaluator, 1);
	struct tapes *tapes = NEW(struct tapes, 1);
	const struct plant *plant = model->plant;
	struct builder builder = { evaluator, plant, &tapes->graph, by, NULL, 0 };

	evaluator->model = model;
	evaluator->tapes = tapes;
	tapes->line = NEW(struct plant_line, plant->lines);
	for (int i = 0; i < plant->lines; i++) {
		tapes->line[i] = plant->line[i];
		tapes->line[i].node = plant->node[plant->line[i].node].a;
	}
	graph_init(&tapes->graph);
	tapes->graph.limit = INT_MAX; /* the parser has bounded the step */
	tapes->graph.steep_roots = by & STEEP_ROOTS;
	tapes->graph.live_tables = true;
	emit_functions(&builder);
	build_sweeps(&builder);
	build_tapes(&builder);
	free(builder.fixed);
	return evaluator;
}

void evaluator_free(struct evaluator *evaluator)
{
	struct tapes *tapes = evaluator ? evaluator->tapes : NULL;

	if (!tapes)
		return;
	for (int f = 0; f < EVALUATOR_FUNCTIONS; f++) {
		struct function *function = &tapes->function[f];

		tape_release(&function->values.tape);
		tape_release(&function->partials.tape);
		free(function->values.result);
		free(function->partials.result);
		for (int s = 0; s < function->sweeps; s++)
			sweep_release(&function->sweep[s]);
		free(function->sweep);
	}
	graph_release(&tapes->graph);
	tape_release(&tapes->fixed);
	free(tapes->initial);
	free(tapes->parameter);
	free(tapes->line);
	free(tapes);
	free(evaluator);
}

/* One call of evaluate(). */
struct visit {
	const struct evaluation *evaluation;
	const double *input;
	bool differentiates;
};

static void own_network(const struct evaluation *evaluation, const double *feature,
			double *residual, double *jacobian)
{
	const struct model *model = evaluation->evaluator->model;
	const struct net *net = model->net;
	double *tape = evaluation->space + evaluation->evaluator->tapes->network;

	model_network(model, feature, residual, tape);
	if (!jacobian)
		return;
	net_jacobian(net, tape, jacobian);
	for (int j = 0; j < net->out; j++)
		for (int k = 0; k < net->in; k++)
			*jacobian++ *= model->out[j].scale / model->in[k].scale;
}

static void call_network(void *context, int number, const struct tape_call *call)
{
	const struct visit *visit = context;
	const struct evaluation *evaluation = visit->evaluation;
	double *slot = evaluation->space, *residual = slot + call->residual;
	double *jacobian = visit->differentiates || call->needs_jacobian ? slot + call->jacobian :
									   NULL;

	if (evaluation->network)
		evaluation->network(evaluation->context, number, slot + call->feature, residual,
				    jacobian);
	else if (evaluation->evaluator->model->net)
		own_network(evaluation, slot + call->feature, residual, jacobian);
	else
		memset(residual, 0,
		       sizeof(*slot) * (call->jacobian - call->residual) *
			       (1 + call->residual - call->feature));
}

static double read_past(void *context, int index, size_t lag, double now)
{
	const struct visit *visit = context;
	const struct evaluation *evaluation = visit->evaluation;
	const struct plant_line *line = &evaluation->evaluator->tapes->line[index];
	const double *memory = evaluation->memory;
	size_t steps = memory ? (size_t)memory[0] : evaluation->earlier;

	lag = MIN(lag, steps);
	if (!lag)
		return now;
	if (memory)
		return memory[line->ring + (steps - lag) % line->depth];
	return (visit->input - lag * evaluation->evaluator->model->plant->inputs)[line->node];
}

static void update_fixed(const struct evaluation *evaluation, bool changed)
{
	const struct tapes *tapes = evaluation->evaluator->tapes;
	const struct plant_parameter *parameter = evaluation->evaluator->model->plant->parameter;
	double *slot = evaluation->space + tapes->first_parameter;

	for (int i = 0; i < tapes->parameters; i++) {
		changed |= slot[i] != parameter[tapes->parameter[i]].value;
		slot[i] = parameter[tapes->parameter[i]].value;
	}
	if (changed)
		tape_play(&tapes->fixed, evaluation->space,
			  &(struct tape_host){ .array = tapes->graph.array });
}

void evaluation_init(struct evaluation *evaluation, const struct evaluator *evaluator,
		     double *space)
{
	*evaluation = (struct evaluation){ .evaluator = evaluator, .space = space, .share = 1 };
	memcpy(space, evaluator->tapes->initial, evaluator->tapes->leaves * sizeof(*space));
	update_fixed(evaluation, true);
}

void evaluate(struct evaluation *evaluation, enum evaluator_function f, const double *state,
	      const double *input, const double *next_input, double *value, double *jacobian)
{
	const struct evaluator *evaluator = evaluation->evaluator;
	const struct plant *plant = evaluator->model->plant;
	const struct tapes *tapes = evaluator->tapes;
	const struct function *function = &tapes->function[f];
	struct visit visit = { evaluation, input, jacobian && function->sweeps };
	const struct pass *pass = visit.differentiates ? &function->partials : &function->values;
	const struct tape_host host = { tapes->graph.array, plant->parameter, call_network,
					read_past, &visit };
	bool moves = plant->interpolate && next_input && f <= EVALUATE_PART;
	double *slot = evaluation->space;
	int rows = evaluator->rows[f];

	update_fixed(evaluation, false);
	for (int i = 0; state && i < plant->states; i++)
		slot[i] = state[i];
	for (int i = 0; input && i < plant->inputs; i++) {
		slot[plant->states + i] = input[i];
		slot[plant->states + plant->inputs + i] = moves ? next_input[i] : input[i];
	}
	slot[tapes->share] = evaluation->share;
	tape_play(&pass->tape, slot, &host);
	for (int i = 0; i < rows; i++)
		value[i] = slot[pass->result[i]];
	if (!jacobian || !function->sweeps)
		return;
	memset(jacobian, 0, sizeof(*jacobian) * rows * evaluator->columns[f]);
	for (int s = 0; s < function->sweeps; s++)
		sweep_play(&function->sweep[s], slot, slot + tapes->scratch, jacobian, rows);
}
