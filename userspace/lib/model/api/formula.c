// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Copies a plant's step into a second graph, in which networks, tables, limits and delay lines
 * are spelt with the plain operations that every symbolic tool has.
 */
#include <math.h>
#include <string.h>

#include "model/api/runner.h"
#include "model/hrpinn_formula.h"
#include "model/net/emitter.h"
#include "model/plant/step.h"

static const char *const operation_names[EXPR_KINDS] = {
	[EXPR_CONSTANT] = "constant", [EXPR_STATE] = "state",
	[EXPR_INPUT] = "input",	      [EXPR_PARAMETER] = "parameter",
	[EXPR_NEG] = "neg",	      [EXPR_SQRT] = "sqrt",
	[EXPR_ABS] = "fabs",	      [EXPR_SIGN] = "sign",
	[EXPR_SIN] = "sin",	      [EXPR_COS] = "cos",
	[EXPR_TANH] = "tanh",	      [EXPR_EXP] = "exp",
	[EXPR_LOG] = "log",	      [EXPR_FLOOR] = "floor",
	[EXPR_ISNAN] = "isnan",	      [EXPR_ADD] = "add",
	[EXPR_SUB] = "sub",	      [EXPR_MUL] = "mul",
	[EXPR_DIV] = "div",	      [EXPR_POW] = "pow",
	[EXPR_MIN] = "fmin",	      [EXPR_MAX] = "fmax",
	[EXPR_LESS] = "less",	      [EXPR_ATAN2] = "atan2",
	[EXPR_SELECT] = "select",
};

/**
 * struct expansion - the copy, while it is made
 * @emitter: writes a network into @plain
 * @model: what is copied
 * @source: the plant's own graph
 * @plain: the copy
 * @place: for each node of @source, its node in @plain; for a call, where its @called start
 * @called: for each call, its arguments and then its results
 * @called_count: entries of @called
 */
struct expansion {
	struct emitter emitter;
	const struct model *model;
	struct graph source, plain;
	int *place, *called;
	size_t called_count;
};

static struct graph *plain_of(struct emitter *to)
{
	return &((struct expansion *)to)->plain;
}

static int emit_constant(struct emitter *to, double number)
{
	return graph_constant(plain_of(to), number);
}

static int emit_affine(struct emitter *to, int x, double scale, double offset)
{
	return graph_add(plain_of(to), graph_scale(plain_of(to), scale, x),
			 emit_constant(to, offset));
}

static int emit_operator(struct emitter *to, enum expr_kind kind, int a, int b)
{
	return graph_binary(plain_of(to), kind, a, expr_operands(kind) > 1 ? b : 0);
}

static void emit_dense(struct emitter *to, const int *x, int in, const double *weight,
		       const double *bias, double slope, int *y, int out)
{
	int *sum __autofree = NEW(int, out);
	struct graph *graph = plain_of(to);

	for (int j = 0; j < out; j++) {
		sum[j] = graph_constant(graph, bias ? bias[j] : 0);
		for (int i = 0; i < in; i++)
			sum[j] = graph_add(graph, sum[j], graph_scale(graph, *weight++, x[i]));
		if (slope != 1)
			sum[j] = graph_binary(graph, EXPR_MAX, sum[j],
					      graph_scale(graph, slope, sum[j]));
	}
	memcpy(y, sum, out * sizeof(*y));
}

static void emit_edges(struct emitter *to, const int *x, int in, const struct curves *curves,
		       int *y, int out)
{
	int *sum __autofree = NEW(int, 2 * out), *edge = sum + out;

	for (int i = 0; i < in; i++) {
		curves->formula(curves->context, to, i, x[i], edge);
		for (int j = 0; j < out; j++)
			sum[j] = graph_add(plain_of(to), sum[j], edge[j]);
	}
	memcpy(y, sum, out * sizeof(*y));
}

static void emit_map(struct emitter *to, const int *x, int count, const struct curves *curve,
		     int *y)
{
	for (int k = 0; k < count; k++)
		curve->formula(curve->context, to, 0, x[k], &y[k]);
}

/* In physical units. */
static void expand_network(struct expansion *e, const int *x, int *y)
{
	const struct model *model = e->model;
	int *normalized __autofree = NEW(int, model->net->in);
	struct graph *graph = &e->plain;

	for (int i = 0; i < model->net->in; i++)
		normalized[i] = graph_scale(graph, 1 / model->in[i].scale,
					    graph_sub(graph, x[i],
						      graph_constant(graph, model->in[i].offset)));
	net_emit(model->net, &e->emitter, normalized, y);
	for (int j = 0; j < model->net->out; j++)
		y[j] = emit_affine(&e->emitter, y[j], model->out[j].scale, model->out[j].offset);
}

static int expand_call(struct expansion *e, int call)
{
	int in = e->model->net->in, out = e->model->net->out, first = (int)e->called_count, *x;

	for (int k = 0; k < in + out; k++)
		*APPEND(e->called, e->called_count) = GRAPH_ZERO;
	x = e->called + first;
	expr_arguments(e->source.node, call, x);
	for (int i = 0; i < in; i++)
		x[i] = e->place[x[i]];
	expand_network(e, x, x + in);
	return first;
}

/* Two arguments may be one node, so the one in question gets a node of its own. */
static int expand_partial(struct expansion *e, int first, int index)
{
	int in = e->model->net->in, slope;
	int *x __autofree = xmemdup(e->called + first, (in + e->model->net->out) * sizeof(*x));
	int *argument = &x[index % in];

	*argument = graph_intern(&e->plain, (struct expr){ .kind = EXPR_ADD, .a = *argument });
	expand_network(e, x, x + in);
	graph_jacobian(&e->plain, x + in + index / in, 1, argument, 1, &slope);
	return slope;
}

/* The node among @count @choices that the whole number @index picks, by halving. */
static int choose(struct graph *graph, int index, const int *choices, int first, int count)
{
	int half = count / 2, below;

	if (count == 1)
		return choices[first];
	below = graph_binary(graph, EXPR_LESS, index, graph_constant(graph, first + half));
	if (graph_is_constant(graph, below))
		return below == GRAPH_ONE ?
			       choose(graph, index, choices, first, half) :
			       choose(graph, index, choices, first + half, count - half);
	return graph_ternary(graph, EXPR_SELECT, below, choose(graph, index, choices, first, half),
			     choose(graph, index, choices, first + half, count - half));
}

static int expand_element(struct graph *graph, const struct graph_array *array, int index)
{
	int *values __autofree = NEW(int, array->count);

	for (int k = 0; k < array->count; k++)
		values[k] = graph_constant(graph, array->value[k]);
	return choose(graph, index, values, 0, array->count);
}

static int expand_interval(struct graph *graph, const struct graph_array *knots, int x)
{
	int interval = graph_constant(graph, knots->count - 2);

	for (int k = 1; k < knots->count - 1; k++)
		interval = graph_sub(graph, interval,
				     graph_binary(graph, EXPR_LESS, x,
						  graph_constant(graph, knots->value[k])));
	return interval;
}

/* Where the past of delay line @line begins in the state vector. */
static int line_start(const struct plant *plant, int line)
{
	int start = plant->states;

	while (line--)
		start += plant->line[line].depth;
	return start;
}

static int expand_past(struct expansion *e, int line, int lag, int present)
{
	const struct plant *plant = e->model->plant;
	int depth = plant->line[line].depth, *past __autofree = NEW(int, depth + 1);

	past[0] = present;
	for (int k = 0; k < depth; k++)
		past[k + 1] = graph_leaf(&e->plain, EXPR_STATE, line_start(plant, line) + k);
	return choose(&e->plain, lag, past, 0, depth + 1);
}

static int expand_wrap(struct graph *graph, int x, int low, int high)
{
	int period = graph_sub(graph, high, low);
	int turns =
		graph_unary(graph, EXPR_FLOOR, graph_div(graph, graph_sub(graph, x, low), period));

	return graph_sub(graph, x, graph_mul(graph, turns, period));
}

static int expand_node(struct expansion *e, int n)
{
	struct expr node = e->source.node[n];
	struct graph *graph = &e->plain;

	for (int k = 0; k < expr_operands(node.kind); k++)
		node.operand[k] = e->place[node.operand[k]];
	switch (node.kind) {
	case EXPR_CONSTANT:
		return graph_constant(graph, node.value);
	case EXPR_LIST:
		return GRAPH_ZERO;
	case EXPR_CALL:
		return expand_call(e, n);
	case EXPR_RESULT:
		return e->called[node.a + e->model->net->in + node.index];
	case EXPR_PARTIAL:
		return expand_partial(e, node.a, node.index);
	case EXPR_INTERVAL:
		return expand_interval(graph, &e->source.array[node.index], node.a);
	case EXPR_ELEMENT:
		return expand_element(graph, &e->source.array[node.index], node.a);
	case EXPR_PAST:
		return expand_past(e, node.index, node.a, node.b);
	case EXPR_BOUND:
		return graph_binary(graph, EXPR_MIN, graph_binary(graph, EXPR_MAX, node.a, node.b),
				    node.c);
	case EXPR_WRAP:
		return expand_wrap(graph, node.a, node.b, node.c);
	case EXPR_PIVOT:
		return graph_div(graph, GRAPH_ONE, node.a);
	default:
		return expr_operands(node.kind) ? graph_node(graph, node) :
						  graph_intern(graph, node);
	}
}

static bool *mark_used(const struct graph *graph, const int *results, int count)
{
	bool *used = NEW(bool, graph->nodes);

	for (int i = 0; i < count; i++)
		used[results[i]] = true;
	expr_mark_operands(graph->node, graph->nodes, used);
	return used;
}

/* Turns @results from nodes of the source into nodes of the copy. */
static void expand(struct expansion *e, int *results, int count)
{
	bool *used __autofree = mark_used(&e->source, results, count);

	e->place = NEW(int, e->source.nodes);
	for (int n = 0; n < e->source.nodes && !e->plain.full; n++)
		if (used[n])
			e->place[n] = expand_node(e, n);
	for (int i = 0; i < count; i++)
		results[i] = e->place[results[i]];
}

/* After the states: each line's newest value, and then its older ones or, at the start, copies. */
static void emit_lines(const struct plant_binding *binding, bool at_start, int *state)
{
	const struct plant *plant = binding->plant;
	int *newest __autofree = NEW(int, plant->lines + 1);

	plant_emit_lines(binding, newest);
	for (int line = 0; line < plant->lines; line++) {
		int first = line_start(plant, line);

		for (int k = 0; k < plant->line[line].depth; k++)
			state[first + k] = at_start || !k ? newest[line] :
							    graph_leaf(binding->graph, EXPR_STATE,
								       first + k - 1);
	}
}

/* Sets @result, and gives its length. */
static int emit_plant(struct expansion *e, enum hrpinn_formula_kind kind, int *result)
{
	const struct plant *plant = e->model->plant;
	int *input __autofree = NEW(int, plant->inputs + 1);
	struct plant_binding binding = { .graph = &e->source, .plant = plant, .input = input };

	for (int i = 0; i < plant->inputs; i++)
		input[i] = graph_leaf(&e->source, EXPR_INPUT, i);
	switch (kind) {
	case HRPINN_FORMULA_OUTPUTS:
		plant_emit_outputs(&binding, result);
		return plant->outputs;
	case HRPINN_FORMULA_RATES:
		plant_emit_rates(&binding, result);
		return plant_named_states(plant);
	case HRPINN_FORMULA_START:
		plant_emit_start(&binding, result);
		for (int i = 0; i < plant_named_states(plant); i++)
			result[i] = graph_leaf(&e->source, EXPR_STATE, i);
		binding.state = result;
		break;
	default:
		plant_emit_step(&binding, result);
	}
	emit_lines(&binding, kind == HRPINN_FORMULA_START, result);
	return line_start(plant, plant->lines);
}

static void list_operations(struct hrpinn_formula *formula, const struct graph *graph,
			    const int *result)
{
	bool *used __autofree = mark_used(graph, result, (int)formula->results);
	uint32_t *place __autofree = NEW(uint32_t, graph->nodes);

	for (int n = 0; n < graph->nodes; n++) {
		const struct expr *node = &graph->node[n];
		struct hrpinn_operation operation = { .name = operation_names[node->kind],
						      .operands = expr_operands(node->kind) };

		if (!used[n])
			continue;
		if (!operation.operands)
			operation.value = node->kind == EXPR_CONSTANT ? node->value : node->a;
		for (uint32_t k = 0; k < operation.operands; k++)
			operation.operand[k] = place[node->operand[k]];
		place[n] = formula->operations;
		*APPEND(formula->operation, formula->operations) = operation;
	}
	formula->result = NEW(uint32_t, formula->results + 1);
	for (uint32_t i = 0; i < formula->results; i++)
		formula->result[i] = place[result[i]];
}

static int write_formula(struct hrpinn_formula *formula, struct expansion *e,
			 enum hrpinn_formula_kind kind)
{
	const struct plant *plant = kind == HRPINN_FORMULA_NETWORK ? NULL : e->model->plant;
	const struct net *net = e->model->net;
	int size = plant ? line_start(plant, plant->lines) + plant->outputs : net->out + net->in;
	int *result __autofree = NEW(int, size + 1);

	if (plant) {
		formula->states = kind == HRPINN_FORMULA_START ? plant_named_states(plant) :
								 line_start(plant, plant->lines);
		formula->inputs = plant->inputs;
		formula->results = emit_plant(e, kind, result);
		if (!e->source.full)
			expand(e, result, (int)formula->results);
	} else {
		formula->inputs = net->in;
		formula->results = net->out;
		for (int i = 0; i < net->in; i++)
			result[net->out + i] = graph_leaf(&e->plain, EXPR_INPUT, i);
		expand_network(e, result + net->out, result);
	}
	if (e->source.full || e->plain.full)
		return fail(E2BIG, "the formula has more than %d operations", e->plain.limit);
	list_operations(formula, &e->plain, result);
	return 0;
}

static int check_kind(const struct hrpinn_model *model, enum hrpinn_formula_kind kind)
{
	if (kind > HRPINN_FORMULA_NETWORK)
		return fail(EINVAL, "found the unknown kind of formula %u", kind);
	if (kind != HRPINN_FORMULA_NETWORK)
		return model_need_plant(model);
	return model->model->net ? 0 : fail(EINVAL, "%s has no network", model->origin);
}

struct hrpinn_formula *hrpinn_model_formula(const struct hrpinn_model *model,
					    enum hrpinn_formula_kind kind)
{
	LIBRARY_ENTRY(NULL);
	struct expansion e = { .emitter = { .constant = emit_constant,
					    .affine = emit_affine,
					    .apply = emit_operator,
					    .dense = emit_dense,
					    .edges = emit_edges,
					    .map = emit_map },
			       .model = model->model };
	struct hrpinn_formula *formula;
	int ret;

	if (check_kind(model, kind))
		return NULL;
	formula = NEW(struct hrpinn_formula, 1);
	graph_init(&e.source);
	graph_init(&e.plain);
	ret = write_formula(formula, &e, kind);
	graph_release(&e.source);
	graph_release(&e.plain);
	free(e.place);
	free(e.called);
	if (!ret)
		return formula;
	hrpinn_formula_free(formula);
	hrpinn_error_prefix("%s", model->origin);
	return NULL;
}

void hrpinn_formula_free(struct hrpinn_formula *formula)
{
	if (!formula)
		return;
	free(formula->operation);
	free(formula->result);
	free(formula);
}
