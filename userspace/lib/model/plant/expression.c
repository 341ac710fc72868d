// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Infix expressions, parsed into a plant's nodes. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "model/plant/parser.h"

static const char *const function_names[] = {
	[EXPR_SQRT] = "sqrt", [EXPR_ABS] = "abs",   [EXPR_SIGN] = "sign", [EXPR_SIN] = "sin",
	[EXPR_COS] = "cos",   [EXPR_TANH] = "tanh", [EXPR_EXP] = "exp",	  [EXPR_LOG] = "log",
	[EXPR_POW] = "pow",   [EXPR_MIN] = "min",   [EXPR_MAX] = "max",
};

/* EXPR_CONSTANT if there is none. */
static enum expr_kind find_function(const char *name)
{
	for (size_t kind = 0; kind < ARRAY_SIZE(function_names); kind++)
		if (function_names[kind] && !strcmp(function_names[kind], name))
			return kind;
	return EXPR_CONSTANT;
}

bool parser_is_builtin(const char *name)
{
	return find_function(name) != EXPR_CONSTANT || !strcmp(name, "pi") || !strcmp(name, "inf");
}

const struct symbol *parser_find(const struct parser *parser, const char *name)
{
	for (int i = 0; i < parser->symbols; i++)
		if (!strcmp(parser->symbol[i].token.name, name))
			return &parser->symbol[i];
	return NULL;
}

/* Gives node 0, which always exists, after an error. */
int parser_node(struct parser *parser, struct expr node)
{
	struct plant *plant = parser->plant;

	for (int i = 0; i < plant->nodes; i++) {
		const struct expr *old = &plant->node[i];

		if (old->kind == node.kind && old->a == node.a && old->b == node.b &&
		    old->value == node.value)
			return i;
	}
	if (plant->nodes == PLANT_MAX_NODES) {
		parser_fail(parser, parser->consumed, "the equations have more than %d terms",
			    PLANT_MAX_NODES);
		return 0;
	}
	*APPEND(plant->node, plant->nodes) = node;
	return plant->nodes - 1;
}

static int constant(struct parser *parser, const char *place, double value)
{
	if (fabs(value) <= FLT_MAX)
		return parser_node(parser, (struct expr){ .kind = EXPR_CONSTANT, .value = value });
	parser_fail(parser, place, "this gives %g, expected a finite number within +-%.2g", value,
		    FLT_MAX);
	return 0;
}

/* Operators of one operand have 0 for @b, and node 0 is a constant. */
static int operation(struct parser *parser, const char *place, enum expr_kind kind, int a, int b)
{
	const struct expr *x = &parser->plant->node[a], *y = &parser->plant->node[b];

	if (x->kind == EXPR_CONSTANT && y->kind == EXPR_CONSTANT)
		return constant(parser, place, expr_apply(kind, x->value, y->value));
	return parser_node(parser, (struct expr){ .kind = kind, .a = a, .b = b });
}

static void refuse_function(struct parser *parser, const struct token *name)
{
	const char *names[ARRAY_SIZE(function_names)];
	size_t count = 0;

	for (size_t kind = 0; kind < ARRAY_SIZE(function_names); kind++)
		if (function_names[kind])
			names[count++] = function_names[kind];
	if (parser_find(parser, name->name))
		parser_fail(parser, name->start, "'%s' is no function; a product needs '*'",
			    name->name);
	else
		parser_fail(parser, name->start, "unknown function '%s'; the nearest is '%s'",
			    name->name, nearest_name(name->name, names, count));
}

static void refuse_name(struct parser *parser, const struct token *name)
{
	const char **names __autofree = NEW(const char *, parser->symbols + 1);

	for (int i = 0; i < parser->symbols; i++)
		names[i] = parser->symbol[i].token.name;
	names[parser->symbols] = "pi";
	if (!strcmp(name->name, "t"))
		parser_fail(parser, name->start,
			    "unknown name 't'; for time, declare a state with clock' = 1");
	else
		parser_fail(parser, name->start,
			    "unknown name '%s'; the nearest declared before it is '%s'", name->name,
			    nearest_name(name->name, names, parser->symbols + 1));
}

static int parse_call(struct parser *parser, const struct token *name)
{
	enum expr_kind kind = find_function(name->name);
	const char *bracket = parser->token.start;
	int a, b = 0;

	if (kind == EXPR_CONSTANT)
		refuse_function(parser, name);
	parser_expect(parser, '(', "'(' after a function");
	a = parse_expression(parser);
	if (kind >= EXPR_ADD) {
		parser_expect(parser, ',', "',' and a second argument");
		b = parse_expression(parser);
	}
	parser_close(parser, bracket);
	return parser->error ? 0 : operation(parser, name->start, kind, a, b);
}

static int parse_operand(struct parser *parser)
{
	struct token token = parser->token;
	const struct symbol *symbol;

	if (parser_accept(parser, TOKEN_NUMBER))
		return constant(parser, token.start, token.value);
	if (parser_accept_word(parser, "pi"))
		return constant(parser, token.start, M_PI);
	if (parser_accept(parser, '(')) {
		int node = parse_expression(parser);

		parser_close(parser, token.start);
		return node;
	}
	parser_expect(parser, TOKEN_NAME, "a number, a name or '('");
	if (parser->token.kind == '(' || find_function(token.name) != EXPR_CONSTANT)
		return parse_call(parser, &token);
	symbol = parser_find(parser, token.name);
	if (symbol)
		return symbol->node;
	refuse_name(parser, &token);
	return 0;
}

/* Signs and powers: -x^2 is -(x^2), and a^b^c is a^(b^c). All recursion passes through here. */
static int parse_factor(struct parser *parser)
{
	const char *place = parser->token.start;
	int node = 0;

	if (parser->error)
		return 0;
	if (++parser->nesting > PLANT_MAX_NESTING) {
		parser_fail(parser, place, "expressions nest at most %d deep", PLANT_MAX_NESTING);
	} else if (parser_accept(parser, '-')) {
		node = operation(parser, place, EXPR_NEG, parse_factor(parser), 0);
	} else if (parser_accept(parser, '+')) {
		node = parse_factor(parser);
	} else {
		node = parse_operand(parser);
		place = parser->token.start;
		if (parser_accept(parser, '^'))
			node = operation(parser, place, EXPR_POW, node, parse_factor(parser));
	}
	parser->nesting--;
	return node;
}

static int parse_term(struct parser *parser)
{
	int node = parse_factor(parser);

	while (parser->token.kind == '*' || parser->token.kind == '/') {
		const char *place = parser->token.start;

		parser_advance(parser);
		node = operation(parser, place, *place == '*' ? EXPR_MUL : EXPR_DIV, node,
				 parse_factor(parser));
	}
	return node;
}

int parse_expression(struct parser *parser)
{
	int node = parse_term(parser);

	while (parser->token.kind == '+' || parser->token.kind == '-') {
		const char *place = parser->token.start;

		parser_advance(parser);
		node = operation(parser, place, *place == '+' ? EXPR_ADD : EXPR_SUB, node,
				 parse_term(parser));
	}
	return node;
}

double parse_constant(struct parser *parser)
{
	const char *place = parser->token.start;
	int node = parse_expression(parser);

	if (parser->plant->node[node].kind != EXPR_CONSTANT)
		parser_fail(
			parser, place,
			"expected a constant, found something that depends on a signal or parameter");
	return parser->plant->node[node].value;
}
