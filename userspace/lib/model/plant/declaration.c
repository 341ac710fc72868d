// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The statements that declare states, inputs, outputs, parameters and residuals. */
#include <math.h>
#include <string.h>

#include "model/plant/parser.h"
#include "model/plant/structure.h"

static const struct value one_number = { RANK_NUMBER, 1, 1, 0, false };

static double number_at(const struct parser *parser, struct value value, int i)
{
	return parser->graph.node[value_at(parser, value, i)].value;
}

static int parse_length(struct parser *parser)
{
	const char *place = parser->token.start;
	double length = parse_constant(parser);

	if (length < 1 || length > PLANT_MAX_PARAMETERS || length != floor(length))
		parser_fail(parser, place, "found a length of %g, expected a whole number, 1 to %d",
			    length, PLANT_MAX_PARAMETERS);
	return parser->error ? 1 : (int)length;
}

/* [n], [n][m] or [n, m] after a name; unknown if there is none. It has no elements in the pool. */
static struct value parse_shape(struct parser *parser)
{
	struct value shape = {};

	while (parser->token.kind == '[') {
		const char *bracket = parser->token.start;

		parser_advance(parser);
		do {
			if (shape.rank == RANK_MATRIX)
				parser_fail(parser, parser->token.start,
					    "a matrix has rows and columns, and no more");
			if (shape.rank)
				shape.columns = parse_length(parser);
			else
				shape = (struct value){ .rows = parse_length(parser),
							.columns = 1 };
			shape.rank = shape.rank ? RANK_MATRIX : RANK_VECTOR;
		} while (parser_accept(parser, ','));
		parser_close(parser, bracket);
	}
	return shape;
}

static struct value parse_signal_shape(struct parser *parser)
{
	struct value shape = parse_shape(parser);

	return shape.rank ? shape : one_number;
}

static bool is_taken(const struct plant *plant, const char *name)
{
	const struct plant_signal *lists[] = { plant->state, plant->input, plant->output,
					       plant->residual };
	const int counts[] = { plant->states, plant->inputs, plant->outputs, plant->residuals };

	for (size_t k = 0; k < ARRAY_SIZE(lists); k++)
		for (int i = 0; i < counts[k]; i++)
			if (!strcmp(lists[k][i].name, name))
				return true;
	for (int i = 0; i < plant->parameters; i++)
		if (!strcmp(plant->parameter[i].name, name))
			return true;
	return false;
}

/* Sets @text to the name that element @i has in files and options. */
static void name_element(struct parser *parser, const struct token *name, struct value shape, int i,
			 char *text)
{
	const size_t size = HRPINN_SIGNAL_NAME_SIZE;
	size_t length = snprintf(text, size, "%s", name->name);

	if (shape.rank == RANK_VECTOR)
		length = snprintf(text, size, "%s_%d", name->name, i);
	if (shape.rank == RANK_MATRIX)
		length = snprintf(text, size, "%s_%d_%d", name->name, i / shape.columns,
				  i % shape.columns);
	if (length >= size)
		parser_fail(parser, name->start,
			    "with its index, a name has at most %zu characters", size - 1);
	else if (is_taken(parser->plant, text))
		parser_fail(parser, name->start, "'%s' would name two things: %s", text,
			    "an element is named after its vector and its index");
}

static bool has_room(struct parser *parser, const struct token *name, int count, int limit,
		     const char *what)
{
	if (count > limit)
		parser_fail(parser, name->start, "a plant has at most %d %s", limit, what);
	return !parser->error;
}

/* Appends a signal for each element of @value. */
static void add_signals(struct parser *parser, const struct token *name, struct value value,
			struct plant_signal **list, int *count)
{
	for (int i = 0; i < value_size(value) && !parser->error; i++) {
		struct plant_signal signal = { .node = value_at(parser, value, i),
					       .low = -INFINITY,
					       .high = INFINITY };

		name_element(parser, name, value, i, signal.name);
		*APPEND(*list, *count) = signal;
	}
}

static struct value leaves(struct parser *parser, struct value shape, enum expr_kind kind,
			   int first)
{
	struct value value = value_like(parser, shape);

	for (int i = 0; i < value_size(value); i++)
		value_set(parser, value, i, graph_leaf(&parser->graph, kind, first + i));
	return value_checked(parser, parser->consumed, value);
}

/* States, inputs and outputs head the columns of tables, beside time. */
static struct token parse_column_name(struct parser *parser)
{
	struct token name = parse_new_name(parser);

	if (!strcmp(name.name, "t"))
		parser_fail(parser, name.start, "'t' is the time column; choose another name");
	return name;
}

static void parse_bounds(struct parser *parser, struct qualifiers *bounds)
{
	bounds->bounds = parser->token.start;
	parser_expect(parser, '[', "limits such as [0, 10]");
	parser->undefined++;
	bounds->low = parse_constants(parser);
	parser_expect(parser, ',', "',' and an upper limit");
	bounds->high = parse_constants(parser);
	parser->undefined--;
	parser_close(parser, bounds->bounds);
}

/* Sets *@low and *@high for element @i of @name, if it has bounds. */
static void get_bounds(struct parser *parser, const struct qualifiers *bounds,
		       const struct token *name, struct value shape, int i, double *low,
		       double *high)
{
	if (!bounds->bounds)
		return;
	if (!i) {
		value_fit(parser, bounds->bounds, bounds->low, shape, name->name);
		value_fit(parser, bounds->bounds, bounds->high, shape, name->name);
	}
	if (parser->error)
		return;
	*low = number_at(parser, bounds->low, i);
	*high = number_at(parser, bounds->high, i);
	if (!(*low < *high))
		parser_fail(parser, bounds->bounds,
			    "the lower limit, %g, must be below the upper, %g", *low, *high);
}

static void check_within(struct parser *parser, const char *place, const char *name, double value,
			 double low, double high)
{
	if (value < low || value > high)
		parser_fail(parser, place, "%s = %g is outside its bounds, [%g, %g]", name, value,
			    low, high);
}

struct state_clauses {
	enum plant_limit limit;
	struct qualifiers bounds;
	bool quaternion;
	struct value start;
	const char *start_place;
};

static void parse_state_clauses(struct parser *parser, struct state_clauses *clauses)
{
	for (;;) {
		bool unlimited = !clauses->limit && !clauses->quaternion;

		if (unlimited && parser_accept_word(parser, "in")) {
			clauses->limit = LIMIT_BOUNDS;
			parse_bounds(parser, &clauses->bounds);
		} else if (unlimited && parser_accept_word(parser, "wraps")) {
			clauses->limit = LIMIT_WRAP;
			if (parser->token.kind == '[')
				parse_bounds(parser, &clauses->bounds);
		} else if (unlimited && parser_accept_word(parser, "quaternion")) {
			clauses->quaternion = true;
		} else if (!clauses->start_place && parser_accept(parser, '=')) {
			clauses->start_place = parser->token.start;
			clauses->start = parse_expression(parser);
		} else {
			if (parser->token.kind == TOKEN_NAME)
				parser_expected(parser,
						unlimited ?
							"',', '=', 'in', 'wraps' or 'quaternion'" :
							"',' or the end of the line");
			return;
		}
	}
}

static void check_start(struct parser *parser, const struct state_clauses *clauses)
{
	const struct graph *graph = &parser->graph;
	bool *used __autofree = NEW(bool, graph->nodes);
	bool zero = true;

	for (int i = 0; i < value_size(clauses->start); i++) {
		used[value_at(parser, clauses->start, i)] = true;
		zero &= value_at(parser, clauses->start, i) == GRAPH_ZERO;
	}
	expr_mark_operands(graph->node, graph->nodes, used);
	for (int i = 0; i < graph->nodes; i++)
		if (used[i] &&
		    (graph->node[i].kind == EXPR_STATE || graph->node[i].kind == EXPR_INPUT ||
		     graph->node[i].kind == EXPR_RESIDUAL))
			parser_fail(
				parser, clauses->start_place,
				"a starting value may depend on parameters, but not on signals");
	if (zero && clauses->quaternion)
		parser_fail(parser, clauses->start_place,
			    "a quaternion cannot be zero; [1, 0, 0, 0] is no rotation");
}

static void describe_state(struct parser *parser, const struct token *name, struct value shape,
			   const struct state_clauses *clauses, int i, struct plant_signal *state)
{
	state->node = NO_EQUATION;
	state->limit = clauses->limit;
	if (state->limit == LIMIT_WRAP) {
		state->low = -M_PI;
		state->high = M_PI;
	}
	get_bounds(parser, &clauses->bounds, name, shape, i, &state->low, &state->high);
	if (state->limit == LIMIT_WRAP && !isfinite(state->high - state->low))
		parser_fail(parser, clauses->bounds.bounds, "a state wraps between finite limits");
	state->quaternion = clauses->quaternion ? i + 1 : 0;
	state->has_start = clauses->start.rank || clauses->quaternion;
	if (clauses->start.rank)
		state->start = value_at(parser, clauses->start, i);
	else if (state->quaternion == 1)
		state->start = GRAPH_ONE;
	state->start_declared = clauses->start.rank;
	if (clauses->start.rank && state->limit == LIMIT_BOUNDS &&
	    graph_is_constant(&parser->graph, state->start))
		check_within(parser, clauses->start_place, state->name,
			     number_at(parser, clauses->start, i), state->low, state->high);
}

void parse_state(struct parser *parser)
{
	const struct token name = parse_column_name(parser);
	struct value shape = parse_signal_shape(parser), value;
	struct state_clauses clauses = {};
	struct plant *plant = parser->plant;
	int first = plant->states;
	struct symbol *symbol;

	parse_state_clauses(parser, &clauses);
	if (clauses.quaternion && shape.rank != RANK_NUMBER &&
	    (shape.rank != RANK_VECTOR || shape.rows != 4))
		parser_fail(parser, name.start, "a quaternion is a vector of 4");
	if (clauses.quaternion)
		shape = (struct value){ .rank = RANK_VECTOR, .rows = 4, .columns = 1 };
	else if (shape.rank == RANK_NUMBER && clauses.start.rank)
		shape = clauses.start;
	if (!has_room(parser, &name, first + value_size(shape), PLANT_MAX_STATES, "states"))
		return;
	if (clauses.start.rank) {
		clauses.start =
			value_fit(parser, clauses.start_place, clauses.start, shape, name.name);
		check_start(parser, &clauses);
	}
	value = leaves(parser, shape, EXPR_STATE, first);
	symbol = parser_declare(parser, &name, value);
	if (symbol)
		symbol->first_state = first;
	add_signals(parser, &name, value, &plant->state, &plant->states);
	for (int i = first; i < plant->states; i++)
		describe_state(parser, &name, shape, &clauses, i - first, &plant->state[i]);
}

static void add_source(struct parser *parser, const char *start, struct plant_source source)
{
	struct plant *plant = parser->plant;

	source.start = start - plant->text;
	source.end = parser->consumed - plant->text;
	*APPEND(plant->source, plant->sources) = source;
}

/* "delayed 12 ms": from now on the name of the inputs from @first stands for them delayed. */
static void parse_dead_time(struct parser *parser, const struct token *name, struct value value,
			    int first)
{
	const char *place = parser->token.start;
	struct value times = value_fit(parser, place, parse_constants(parser), value, name->name);
	const struct token unit = parser->token;
	struct graph *graph = &parser->graph;

	for (int i = 0; i < value_size(times); i++) {
		struct plant_signal *input = &parser->plant->input[first + i];
		int node;

		input->delay = number_at(parser, times, i);
		if (unit.kind == TOKEN_NAME && !to_seconds(&input->delay, unit.name))
			parser_expected(parser, "ns, us, ms, s, min or h");
		if (input->delay == 0)
			continue;
		node = graph_binary(graph, EXPR_DELAY, graph_constant(graph, input->delay),
				    value_at(parser, value, i));
		*APPEND(parser->delay, parser->delays) = (struct delay_place){ node, place };
		value_set(parser, value, i, node);
	}
	parser_accept(parser, TOKEN_NAME);
}

void parse_input(struct parser *parser)
{
	const struct token name = parse_column_name(parser);
	struct value shape = parse_signal_shape(parser), value;
	const char *start = parser->consumed;
	struct plant *plant = parser->plant;
	char *pattern __autofree = NULL;
	int first = plant->inputs;

	if (!has_room(parser, &name, first + value_size(shape), PLANT_MAX_INPUTS, "inputs"))
		return;
	value = leaves(parser, shape, EXPR_INPUT, first);
	parser_declare(parser, &name, value);
	add_signals(parser, &name, value, &plant->input, &plant->inputs);
	if (parser_accept_word(parser, "delayed"))
		parse_dead_time(parser, &name, value, first);
	pattern = source_pattern(shape);
	add_source(parser, start,
		   (struct plant_source){ .pattern = xasprintf(" delayed %s", pattern),
					  .delays = true,
					  .first = first,
					  .count = value_size(shape) });
}

struct value parse_definition(struct parser *parser, const struct token *name)
{
	struct value shape = parse_shape(parser), value;
	const char *place;

	parser_expect(parser, '=', "'=' and an expression");
	place = parser->token.start;
	value = parse_expression(parser);
	if (shape.rank)
		value = value_fit(parser, place, value, shape, name->name);
	parser_declare(parser, name, value);
	return value;
}

void parse_output(struct parser *parser)
{
	const struct token name = parse_column_name(parser);
	struct value value = parse_definition(parser, &name);
	struct plant *plant = parser->plant;

	if (has_room(parser, &name, plant->outputs + value_size(value), PLANT_MAX_OUTPUTS,
		     "outputs"))
		add_signals(parser, &name, value, &plant->output, &plant->outputs);
}

void parse_qualifiers(struct parser *parser, struct qualifiers *qualifiers)
{
	while (parser->token.kind == TOKEN_NAME) {
		if (!qualifiers->bounds && parser_accept_word(parser, "in"))
			parse_bounds(parser, qualifiers);
		else if (!qualifiers->trainable && parser_accept_word(parser, "trainable"))
			qualifiers->trainable = true;
		else if (!qualifiers->tunable && parser_accept_word(parser, "tunable"))
			qualifiers->tunable = true;
		else
			parser_expected(parser,
					"',', 'in', 'trainable', 'tunable' or the end of the line");
	}
}

void parser_add_parameters(struct parser *parser, const struct token *name, const char *place,
			   struct value value, const struct qualifiers *qualifiers)
{
	struct plant *plant = parser->plant;

	has_room(parser, name, plant->parameters + value_size(value), PLANT_MAX_PARAMETERS,
		 "parameters");
	for (int i = 0; i < value_size(value) && !parser->error; i++) {
		struct plant_parameter parameter = { .value = number_at(parser, value, i),
						     .low = -INFINITY,
						     .high = INFINITY,
						     .trainable = qualifiers->trainable,
						     .tunable = qualifiers->tunable };

		parameter.written = parameter.value;
		name_element(parser, name, value, i, parameter.name);
		get_bounds(parser, qualifiers, name, value, i, &parameter.low, &parameter.high);
		check_within(parser, place, parameter.name, parameter.value, parameter.low,
			     parameter.high);
		*APPEND(plant->parameter, plant->parameters) = parameter;
	}
}

void parse_parameter(struct parser *parser)
{
	const struct token name = parse_new_name(parser);
	struct value shape = parse_shape(parser), value;
	int first = parser->plant->parameters;
	struct qualifiers qualifiers = {};
	const char *place;

	if (parser_accept_word(parser, "in"))
		parse_bounds(parser, &qualifiers);
	parser_expect(parser, '=', "'=' and a value");
	place = parser->token.start;
	value = parse_constants(parser);
	if (shape.rank)
		value = value_fit(parser, place, value, shape, name.name);
	if (!has_room(parser, &name, first + value_size(value), PLANT_MAX_PARAMETERS, "parameters"))
		return;
	add_source(parser, place,
		   (struct plant_source){ .pattern = source_pattern(value),
					  .first = first,
					  .count = value_size(value) });
	parse_qualifiers(parser, &qualifiers);
	parser_declare(parser, &name, leaves(parser, value, EXPR_PARAMETER, first));
	parser_add_parameters(parser, &name, place, value, &qualifiers);
}

/* A feature is named by its text where that is short enough, and otherwise by its place. */
static void name_feature(const struct parser *parser, const char *text, struct value value, int i,
			 struct plant_signal *feature)
{
	const struct expr *node = &parser->graph.node[feature->node];
	int length = (int)(parser->consumed - text), needed = sizeof(feature->name);
	bool element = value.rank != RANK_NUMBER || text[length - 1] == ']';
	const struct plant *plant = parser->plant;

	if (element && (node->kind == EXPR_STATE || node->kind == EXPR_INPUT))
		needed = snprintf(
			feature->name, sizeof(feature->name), "%s",
			(node->kind == EXPR_STATE ? plant->state : plant->input)[node->a].name);
	else if ((size_t)length <= strcspn(text, "\t\n\v\f\r"))
		needed = snprintf(feature->name, sizeof(feature->name),
				  value.rank == RANK_NUMBER ? "%.*s" : "%.*s_%d", length, text, i);
	if (needed < (int)sizeof(feature->name))
		return;
	memset(feature->name, 0, sizeof(feature->name));
	snprintf(feature->name, sizeof(feature->name), "feature%d", plant->features + 1);
}

static void parse_feature(struct parser *parser)
{
	const struct token first = parser->token;
	struct value value = parse_expression(parser);
	struct plant *plant = parser->plant;

	if (!has_room(parser, &first, plant->features + value_size(value), PLANT_MAX_FEATURES,
		      "network inputs"))
		return;
	for (int i = 0; i < value_size(value); i++) {
		struct plant_signal feature = { .node = value_at(parser, value, i),
						.low = -INFINITY,
						.high = INFINITY };

		name_feature(parser, first.start, value, i, &feature);
		*APPEND(plant->feature, plant->features) = feature;
	}
}

static void add_network(struct parser *parser, int first_feature, int residuals)
{
	struct plant *plant = parser->plant;
	int *level __autofree = plant_levels(plant, parser->graph.node, parser->graph.nodes);
	struct plant_network network = { first_feature, plant->features - first_feature,
					 plant->residuals, residuals, 0 };

	for (int k = first_feature; k < plant->features; k++)
		network.level = MAX(network.level, level[plant->feature[k].node]);
	*APPEND(plant->network, plant->networks) = network;
}

void parse_residual(struct parser *parser)
{
	struct token name[PLANT_MAX_RESIDUALS + 1];
	struct value shape[PLANT_MAX_RESIDUALS + 1];
	struct plant *plant = parser->plant;
	int names = 0, count = 0, first_feature = plant->features;
	const char *bracket;

	do {
		name[names] = parse_new_name(parser);
		shape[names] = parse_signal_shape(parser);
		count += value_size(shape[names]);
		has_room(parser, &name[names++], plant->residuals + count, PLANT_MAX_RESIDUALS,
			 "residuals");
	} while (parser_accept(parser, ','));
	if (!parser_accept(parser, '=') || !parser_accept_word(parser, "network"))
		parser_expected(parser, "'= network(...)'");
	bracket = parser->token.start;
	parser_expect(parser, '(', "'(' and what the network sees");
	do {
		parse_feature(parser);
	} while (parser_accept(parser, ','));
	parser_close(parser, bracket);
	if (parser->error)
		return;

	add_network(parser, first_feature, count);
	for (int i = 0; i < names; i++) {
		struct value value = leaves(parser, shape[i], EXPR_RESIDUAL, plant->residuals);

		parser_declare(parser, &name[i], value);
		add_signals(parser, &name[i], value, &plant->residual, &plant->residuals);
	}
}
