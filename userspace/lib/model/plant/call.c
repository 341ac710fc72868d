// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Calls of the language's functions, of a description's own, and of its tables. */
#include <string.h>

#include "model/plant/parser.h"

/* The functions that go element by element take the nodes @x. */
static int tangent(const struct call *call, const int *x)
{
	struct graph *graph = &call->parser->graph;
	int sine = graph_unary(graph, EXPR_SIN, x[0]);

	return graph_div(graph, sine, graph_unary(graph, EXPR_COS, x[0]));
}

/* sqrt(1 - x^2), in a form that is accurate near 1. */
static int other_side(struct graph *graph, int x)
{
	int below = graph_sub(graph, GRAPH_ONE, x);

	return graph_unary(graph, EXPR_SQRT,
			   graph_mul(graph, below, graph_add(graph, GRAPH_ONE, x)));
}

static int arc_sine(const struct call *call, const int *x)
{
	struct graph *graph = &call->parser->graph;

	return graph_binary(graph, EXPR_ATAN2, x[0], other_side(graph, x[0]));
}

static int arc_cosine(const struct call *call, const int *x)
{
	struct graph *graph = &call->parser->graph;

	return graph_binary(graph, EXPR_ATAN2, other_side(graph, x[0]), x[0]);
}

static int arc_tangent(const struct call *call, const int *x)
{
	return graph_binary(&call->parser->graph, EXPR_ATAN2, x[0], GRAPH_ONE);
}

static int modulo(const struct call *call, const int *x)
{
	struct graph *graph = &call->parser->graph;
	int turns =
		graph_unary(graph, EXPR_FLOOR, parser_operator(call->parser, EXPR_DIV, x[0], x[1]));

	return graph_sub(graph, x[0], graph_mul(graph, x[1], turns));
}

static int clamp(const struct call *call, const int *x)
{
	struct graph *graph = &call->parser->graph;

	if (graph_is_constant(graph, x[1]) && graph_is_constant(graph, x[2]) &&
	    graph->node[x[1]].value > graph->node[x[2]].value)
		parser_fail(call->parser, call->place,
			    "the lower limit, %g, is above the upper; write clamp(x, low, high)",
			    graph->node[x[1]].value);
	return graph_binary(graph, EXPR_MIN, x[2], graph_binary(graph, EXPR_MAX, x[1], x[0]));
}

static int choice(const struct call *call, const int *x)
{
	if (!call->argument[0].condition)
		parser_fail(call->parser, call->place,
			    "'if' takes a condition first, such as x > 0; found %s",
			    value_shape(call->argument[0]).text);
	return graph_ternary(&call->parser->graph, EXPR_SELECT, x[0], x[1], x[2]);
}

static int delayed_input(const struct call *call, int input, int seconds)
{
	struct parser *parser = call->parser;
	int node = graph_binary(&parser->graph, EXPR_DELAY, seconds, input);
	const char *place = parser->frame && parser->frame->call ? parser->frame->call :
								   call->place;

	*APPEND(parser->delay, parser->delays) = (struct delay_place){ node, place };
	return node;
}

/* A formula of inputs is delayed by delaying each of them. */
static int delay(const struct call *call, const int *x)
{
	struct parser *parser = call->parser;
	struct graph *graph = &parser->graph;
	bool *used __autofree = NEW(bool, x[0] + 1);
	int *copy __autofree = NEW(int, x[0] + 1);

	used[x[0]] = true;
	expr_mark_operands(graph->node, x[0] + 1, used);
	parser_spend(parser, x[0] / 8);
	for (int i = 0; i <= x[0] && !parser->error && !graph->full; i++) {
		struct expr node = graph->node[i];

		if (!used[i])
			continue;
		if (node.kind == EXPR_STATE || node.kind == EXPR_RESIDUAL) {
			parser_fail(parser, call->place,
				    "only inputs can be delayed, and '%s' is none",
				    node.kind == EXPR_STATE ? parser->plant->state[node.a].name :
							      parser->plant->residual[node.a].name);
		} else if (node.kind == EXPR_INPUT) {
			copy[i] = delayed_input(call, i, x[1]);
		} else if (node.kind == EXPR_DELAY) {
			copy[i] = delayed_input(call, node.b, graph_add(graph, copy[node.a], x[1]));
		} else {
			for (int k = 0; k < expr_operands(node.kind); k++)
				node.operand[k] = copy[node.operand[k]];
			copy[i] = graph_intern(graph, node);
		}
	}
	return copy[x[0]];
}

static const struct builtin {
	const char *name;
	int arguments;
	enum expr_kind kind; /* an operator, or else one of the next two */
	int (*element)(const struct call *call, const int *x);
	struct value (*whole)(const struct call *call);
	bool reserved;
	bool guarded; /* the arguments after the first may be infinite or undefined */
} builtins[] = {
	{ "sqrt", 1, EXPR_SQRT, .reserved = true },
	{ "abs", 1, EXPR_ABS, .reserved = true },
	{ "sign", 1, EXPR_SIGN, .reserved = true },
	{ "sin", 1, EXPR_SIN, .reserved = true },
	{ "cos", 1, EXPR_COS, .reserved = true },
	{ "tanh", 1, EXPR_TANH, .reserved = true },
	{ "exp", 1, EXPR_EXP, .reserved = true },
	{ "log", 1, EXPR_LOG, .reserved = true },
	{ "pow", 2, EXPR_POW, .reserved = true },
	{ "min", 2, EXPR_MIN, .reserved = true },
	{ "max", 2, EXPR_MAX, .reserved = true },
	{ "floor", 1, .kind = EXPR_FLOOR },
	{ "atan2", 2, .kind = EXPR_ATAN2 },
	{ "tan", 1, .element = tangent },
	{ "asin", 1, .element = arc_sine },
	{ "acos", 1, .element = arc_cosine },
	{ "atan", 1, .element = arc_tangent },
	{ "mod", 2, .element = modulo },
	{ "clamp", 3, .element = clamp, .guarded = true },
	{ "if", 3, .element = choice, .guarded = true },
	{ "delay", 2, .element = delay },
	{ "transpose", 1, .whole = algebra_transpose },
	{ "solve", 2, .whole = algebra_solve },
	{ "dot", 2, .whole = algebra_dot },
	{ "cross", 2, .whole = algebra_cross },
	{ "norm", 1, .whole = algebra_norm },
	{ "sum", 1, .whole = algebra_sum },
	{ "qmul", 2, .whole = algebra_qmul },
	{ "conj", 1, .whole = algebra_conj },
	{ "rotate", 2, .whole = algebra_rotate },
};

static const struct builtin *find_builtin(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(builtins); i++)
		if (*builtins[i].name == *name && !strcmp(builtins[i].name, name))
			return &builtins[i];
	return NULL;
}

bool parser_is_reserved_function(const char *name)
{
	const struct builtin *builtin = find_builtin(name);

	return builtin && builtin->reserved;
}

static void refuse_function(struct parser *parser, const struct token *name)
{
	const char **names __autofree = NEW(const char *, ARRAY_SIZE(builtins) + parser->symbols);
	size_t count = 0;

	for (; count < ARRAY_SIZE(builtins); count++)
		names[count] = builtins[count].name;
	for (int i = 0; i < parser->symbols; i++)
		if (parser->symbol[i].function || parser->symbol[i].lookup)
			names[count++] = parser->symbol[i].token.name;
	if (parser_find(parser, name->name))
		parser_fail(parser, name->start, "'%s' is no function; a product needs '*'",
			    name->name);
	else if (parser->frame && !strcmp(parser->frame->name->name, name->name))
		parser_fail(parser, name->start,
			    "'%s' calls itself; a function cannot be recursive", name->name);
	else
		parser_fail(parser, name->start, "unknown function '%s'; the nearest is '%s'%s",
			    name->name, nearest_name(name->name, names, count),
			    parser->frame ?
				    ". A function calls only those above it, so none is recursive" :
				    "");
}

/* False if their shapes are not all known. */
static bool parse_arguments(struct call *call, int expected, bool guarded)
{
	struct parser *parser = call->parser;
	const char *bracket = parser->token.start;
	int undefined = parser->undefined, found = 0;
	bool known = true;

	parser_expect(parser, '(', "'(' after a function");
	do {
		struct value argument = parse_expression(parser);

		known &= argument.rank != RANK_UNKNOWN;
		if (found++ < expected)
			call->argument[call->arguments++] = argument;
		parser->undefined = undefined + guarded;
	} while (parser_accept(parser, ','));
	parser->undefined = undefined;
	parser_close(parser, bracket);
	if (found != expected)
		parser_fail(parser, call->place, "'%s' takes %d argument%s, found %d", call->name,
			    expected, expected == 1 ? "" : "s", found);
	return known && !parser->error;
}

/* Of @builtin, or of @lookup if that is NULL. */
static struct value each_element(const struct call *call, const struct builtin *builtin,
				 const struct lookup *lookup)
{
	struct parser *parser = call->parser;
	struct value y =
		value_broadcast(parser, call->place, call->name, call->argument, call->arguments);

	for (int i = 0; i < value_size(y) && parser_spend(parser, lookup ? 16 : 2); i++) {
		int x[3] = {};

		for (int k = 0; k < call->arguments; k++)
			x[k] = value_at(parser, call->argument[k], i);
		if (!builtin)
			value_set(parser, y, i, lookup_emit(&parser->graph, lookup, x));
		else if (builtin->element)
			value_set(parser, y, i, builtin->element(call, x));
		else
			value_set(parser, y, i, parser_operator(parser, builtin->kind, x[0], x[1]));
	}
	y.condition = builtin && builtin->element == choice && call->argument[1].condition &&
		      call->argument[2].condition;
	return y;
}

static struct value expand(const struct call *call, const struct symbol *symbol)
{
	struct parser *parser = call->parser;
	const struct frame *outer = parser->frame;
	const struct frame frame = { &symbol->token, symbol->function, call->argument,
				     (int)(symbol - parser->symbol),
				     outer && outer->call ? outer->call : call->place };
	const struct token resume = parser->token;
	const char *consumed = parser->consumed;
	struct value value;

	parser->frame = &frame;
	parser->token = symbol->function->body;
	value = parse_expression(parser);
	parser->frame = outer;
	if (!parser->error) {
		parser->token = resume;
		parser->consumed = consumed;
	}
	return value;
}

struct value parse_call(struct parser *parser, const struct token *name)
{
	const struct symbol *symbol = parser_find(parser, name->name);
	const struct builtin *builtin = find_builtin(name->name);
	struct call call = { .parser = parser, .name = name->name, .place = name->start };
	struct value value = {};

	if (symbol && symbol->function) {
		if (parse_arguments(&call, symbol->function->arguments, false))
			value = expand(&call, symbol);
	} else if (symbol && symbol->lookup) {
		if (parse_arguments(&call, symbol->lookup->arguments, false))
			value = each_element(&call, NULL, symbol->lookup);
	} else if (builtin && !(parser->frame && !strcmp(parser->frame->name->name, name->name))) {
		if (parse_arguments(&call, builtin->arguments, builtin->guarded))
			value = builtin->whole ? builtin->whole(&call) :
						 each_element(&call, builtin, NULL);
	} else {
		refuse_function(parser, name);
	}
	return value_checked(parser, name->start, value);
}

static void parse_argument_name(struct parser *parser, struct function *function)
{
	const struct token name = parse_new_name(parser);

	for (int k = 0; k < function->arguments; k++)
		if (!strcmp(function->argument[k], name.name))
			parser_fail(parser, name.start, "'%s' is an argument already", name.name);
	if (function->arguments == MAX_ARGUMENTS)
		parser_fail(parser, name.start, "a function has at most %d arguments",
			    MAX_ARGUMENTS);
	else
		memcpy(function->argument[function->arguments++], name.name, sizeof(name.name));
}

/* The body is read once with arguments of unknown shape, which finds its mistakes of spelling. */
void parse_function(struct parser *parser)
{
	static const struct value unknown[MAX_ARGUMENTS];
	const struct token name = parse_new_name(parser);
	struct function function = {};
	const struct frame frame = { &name, &function, unknown, parser->symbols, NULL };
	const char *bracket = parser->token.start;
	struct symbol *symbol;

	parser_expect(parser, '(', "'(' and the function's arguments");
	do {
		parse_argument_name(parser, &function);
	} while (parser_accept(parser, ','));
	parser_close(parser, bracket);
	parser_expect(parser, '=', "'=' and an expression");
	function.body = parser->token;
	parser->frame = &frame;
	parse_expression(parser);
	parser->frame = NULL;
	symbol = parser_declare(parser, &name, *unknown);
	if (symbol)
		symbol->function = xmemdup(&function, sizeof(function));
}
