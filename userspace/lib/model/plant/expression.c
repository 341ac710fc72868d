// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Infix expressions, by recursive descent, from the operands up to "or". */
#include <math.h>
#include <string.h>

#include "model/plant/parser.h"

static struct value constant(struct parser *parser, const char *place, double number)
{
	return value_checked(parser, place,
			     value_of_node(parser, graph_constant(&parser->graph, number)));
}

/* For an operator of one operand, @b is @a. */
static struct value operation(struct parser *parser, const struct token *sign, enum expr_kind kind,
			      struct value a, struct value b)
{
	char what[4] = {};
	struct value y;

	memcpy(what, sign->start, MIN((size_t)(sign->end - sign->start), sizeof(what) - 1));
	y = value_broadcast(parser, sign->start, what, (struct value[]){ a, b }, 2);
	for (int i = 0; i < value_size(y); i++)
		value_set(parser, y, i,
			  parser_operator(parser, kind, value_at(parser, a, i),
					  kind >= EXPR_ADD ? value_at(parser, b, i) : GRAPH_ZERO));
	return value_checked(parser, sign->start, y);
}

static void refuse_name(struct parser *parser, const struct token *name)
{
	const struct function *function = parser->frame ? parser->frame->function : NULL;
	const char **names __autofree = NEW(const char *, parser->symbols + MAX_ARGUMENTS + 1);
	int count = 0;

	for (int k = 0; function && k < function->arguments; k++)
		names[count++] = function->argument[k];
	for (int i = 0; i < parser->symbols; i++)
		names[count++] = parser->symbol[i].token.name;
	names[count++] = "pi";
	if (!strcmp(name->name, "t"))
		parser_fail(parser, name->start,
			    "unknown name 't'; for time, declare a state with clock' = 1");
	else
		parser_fail(parser, name->start,
			    "unknown name '%s'; the nearest declared before it is '%s'", name->name,
			    nearest_name(name->name, names, count));
}

static const struct value *find_argument(const struct parser *parser, const char *name)
{
	const struct frame *frame = parser->frame;

	for (int k = 0; frame && k < frame->function->arguments; k++)
		if (!strcmp(frame->function->argument[k], name))
			return &frame->argument[k];
	return NULL;
}

static struct value step_value(struct parser *parser, const struct token *name)
{
	const struct plant_span *step = &parser->plant->written[SETTING_STEP];

	parser->used_dt = true;
	if (parser->wants_constant && step->end)
		return constant(parser, name->start, step->value);
	return value_of_node(parser, graph_leaf(&parser->graph, EXPR_STEP, 0));
}

static struct value parse_name(struct parser *parser)
{
	const struct token name = parser->token;
	const struct value *argument = find_argument(parser, name.name);
	const struct symbol *symbol = parser_find(parser, name.name);

	parser_expect(parser, TOKEN_NAME, "a number, a name or '('");
	if (parser->error)
		return (struct value){};
	if (parser->token.kind == '(' || parser_is_reserved_function(name.name))
		return parse_call(parser, &name);
	if (argument)
		return *argument;
	if (symbol)
		return symbol->function || symbol->lookup ? parse_call(parser, &name) :
							    symbol->value;
	if (!strcmp(name.name, "dt"))
		return step_value(parser, &name);
	if (!strcmp(name.name, "pi") || !strcmp(name.name, "inf"))
		return constant(parser, name.start, *name.name == 'p' ? M_PI : INFINITY);
	refuse_name(parser, &name);
	return (struct value){};
}

/* Numbers make a vector, and vectors the rows of a matrix. */
static struct value parse_list(struct parser *parser, const char *bracket)
{
	struct value *item __autofree = NULL, list;
	bool known = true, condition = true;
	int items = 0;

	do {
		const char *place = parser->token.start;
		struct value next;

		if (items && parser->token.kind == ']')
			break;
		next = parse_expression(parser);
		*APPEND(item, items) = next;
		known &= next.rank != RANK_UNKNOWN;
		condition &= next.condition;
		if (next.rank == RANK_MATRIX)
			parser_fail(parser, place, "expected a number or a row, found %s",
				    value_shape(next).text);
		if (known && (next.rank != item->rank || next.rows != item->rows))
			parser_fail(parser, place, "expected %s like the first, found %s",
				    value_shape(*item).text, value_shape(next).text);
	} while (parser_accept(parser, ','));
	parser_close(parser, bracket);
	if (!known)
		return (struct value){};
	list = value_create(parser, item->rank + 1, items, item->rows);
	for (int i = 0; i < value_size(list); i++)
		value_set(parser, list, i,
			  value_at(parser, item[i / list.columns], i % list.columns));
	list.condition = condition;
	return list;
}

static struct value parse_operand(struct parser *parser)
{
	const struct token token = parser->token;
	struct value value;

	if (parser_accept(parser, TOKEN_NUMBER))
		return constant(parser, token.start, token.value);
	if (parser_accept(parser, '['))
		return parse_list(parser, token.start);
	if (!parser_accept(parser, '('))
		return parse_name(parser);
	value = parse_expression(parser);
	parser_close(parser, token.start);
	return value;
}

/* A whole number from @least to @most, or -1 if it or @of is not known yet. */
static int parse_index(struct parser *parser, struct value of, int least, int most)
{
	const char *place = parser->token.start;
	struct value index = parse_constants(parser);
	double number;

	if (!index.rank || !of.rank)
		return -1;
	number = parser->graph.node[value_at(parser, index, 0)].value;
	if (of.rank == RANK_NUMBER)
		parser_fail(parser, place, "a number has no elements to index");
	else if (index.rank != RANK_NUMBER)
		parser_fail(parser, place, "expected an index, found %s", value_shape(index).text);
	else if (!(number >= least && number <= most) || number != floor(number))
		parser_fail(parser, place, "found the index %g, expected %d to %d for %s", number,
			    least, most, value_shape(of).text);
	return parser->error ? -1 : (int)number;
}

/* An element or a row, which shares the nodes of @value; or the elements from:to. */
static struct value parse_part(struct parser *parser, struct value value)
{
	int from = parse_index(parser, value, 0, value.rows - 1), to;
	struct value part = value;

	part.first += from * value.columns;
	if (parser_accept(parser, ':')) {
		to = parse_index(parser, value, from + 1, value.rows);
		part.rows = to - from;
		if (parser->token.kind == ',')
			parser_expected(parser, "']' after a range");
		return from < 0 || to < 0 ? (struct value){} : part;
	}
	part.rank--;
	part.rows = value.columns;
	part.columns = 1;
	return from < 0 ? (struct value){} : part;
}

struct value parse_indices(struct parser *parser, struct value value)
{
	while (parser->token.kind == '[') {
		const char *bracket = parser->token.start;

		parser_advance(parser);
		do {
			value = parse_part(parser, value);
		} while (parser_accept(parser, ','));
		parser_close(parser, bracket);
	}
	return value;
}

static bool enter(struct parser *parser)
{
	if (++parser->nesting > PLANT_MAX_NESTING)
		parser_fail(parser, parser->token.start, "expressions nest at most %d deep",
			    PLANT_MAX_NESTING);
	return !parser->error;
}

/* Signs and powers: -x^2 is -(x^2), and a^b^c is a^(b^c). */
static struct value parse_factor(struct parser *parser)
{
	struct token sign = parser->token;
	struct value value = {};

	if (!enter(parser))
		return value;
	if (parser_accept(parser, '-')) {
		value = parse_factor(parser);
		value = operation(parser, &sign, EXPR_NEG, value, value);
	} else if (parser_accept(parser, '+')) {
		value = parse_factor(parser);
	} else {
		value = parse_indices(parser, parse_operand(parser));
		sign = parser->token;
		if (parser_accept(parser, '^'))
			value = operation(parser, &sign, EXPR_POW, value, parse_factor(parser));
	}
	parser->nesting--;
	return value;
}

static struct value matrix_product(struct parser *parser, const char *place, struct value a,
				   struct value b)
{
	const struct call call = { parser, "@", place, { a, b }, 2 };

	if (!a.rank || !b.rank)
		return (struct value){};
	return value_checked(parser, place, algebra_product(&call));
}

static struct value parse_term(struct parser *parser)
{
	struct value value = parse_factor(parser);

	for (;;) {
		const struct token sign = parser->token;

		if (parser_accept(parser, '*'))
			value = operation(parser, &sign, EXPR_MUL, value, parse_factor(parser));
		else if (parser_accept(parser, '/'))
			value = operation(parser, &sign, EXPR_DIV, value, parse_factor(parser));
		else if (parser_accept(parser, '@'))
			value = matrix_product(parser, sign.start, value, parse_factor(parser));
		else
			return value;
	}
}

static struct value parse_sum(struct parser *parser)
{
	struct value value = parse_term(parser);

	while (parser->token.kind == '+' || parser->token.kind == '-') {
		const struct token sign = parser->token;

		parser_advance(parser);
		value = operation(parser, &sign, sign.kind == '+' ? EXPR_ADD : EXPR_SUB, value,
				  parse_term(parser));
	}
	return value;
}

static struct value negation(struct parser *parser, struct value condition)
{
	struct value y = value_like(parser, condition);

	for (int i = 0; i < value_size(y); i++)
		value_set(parser, y, i,
			  graph_sub(&parser->graph, GRAPH_ONE, value_at(parser, condition, i)));
	y.condition = true;
	return y;
}

static void need_condition(struct parser *parser, const struct token *word, struct value value)
{
	if (value.rank && !value.condition)
		parser_fail(parser, word->start, "'%s' takes conditions, such as x > 0; found %s",
			    word->name, value_shape(value).text);
}

/* Where @a decides the matter, @b may be undefined. */
static struct value connect(struct parser *parser, const struct token *word, bool both,
			    struct value a, struct value b)
{
	struct value y = value_broadcast(parser, word->start, both ? "and" : "or",
					 (struct value[]){ a, b }, 2);

	need_condition(parser, word, a);
	need_condition(parser, word, b);
	for (int i = 0; i < value_size(y); i++) {
		int second = value_at(parser, b, i);

		value_set(parser, y, i,
			  graph_ternary(&parser->graph, EXPR_SELECT, value_at(parser, a, i),
					both ? second : GRAPH_ONE, both ? GRAPH_ZERO : second));
	}
	y.condition = true;
	return value_checked(parser, word->start, y);
}

static bool is_comparison(int kind)
{
	return kind == '<' || kind == '>' || kind == TOKEN_AT_MOST || kind == TOKEN_AT_LEAST;
}

/* a < b < c is a < b and b < c. */
static struct value parse_comparison(struct parser *parser)
{
	struct value left = parse_sum(parser), all = left;

	for (bool first = true; is_comparison(parser->token.kind); first = false) {
		const struct token sign = parser->token;
		bool swapped = sign.kind == '>' || sign.kind == TOKEN_AT_MOST;
		struct value right, holds;

		parser_advance(parser);
		right = parse_sum(parser);
		holds = operation(parser, &sign, EXPR_LESS, swapped ? right : left,
				  swapped ? left : right);
		holds.condition = true;
		if (sign.kind == TOKEN_AT_MOST || sign.kind == TOKEN_AT_LEAST)
			holds = negation(parser, holds);
		all = first ? holds : connect(parser, &sign, true, all, holds);
		left = right;
	}
	return all;
}

static struct value parse_negation(struct parser *parser)
{
	const struct token word = parser->token;
	struct value value = {};

	if (strcmp(word.name, "not") != 0 || parser_find(parser, "not") ||
	    find_argument(parser, "not"))
		return parse_comparison(parser);
	parser_advance(parser);
	if (enter(parser))
		value = parse_negation(parser);
	parser->nesting--;
	need_condition(parser, &word, value);
	return negation(parser, value);
}

static struct value parse_connected(struct parser *parser, bool both)
{
	struct value value = both ? parse_negation(parser) : parse_connected(parser, true), next;

	for (;;) {
		const struct token word = parser->token;

		if (!parser_accept_word(parser, both ? "and" : "or"))
			return value;
		parser->undefined++;
		next = both ? parse_negation(parser) : parse_connected(parser, true);
		parser->undefined--;
		value = connect(parser, &word, both, value, next);
	}
}

struct value parse_expression(struct parser *parser)
{
	struct value value = parse_connected(parser, false);

	return parser->error ? (struct value){} : value;
}

struct value parse_constants(struct parser *parser)
{
	const char *place = parser->token.start;
	bool wanted = parser->wants_constant;
	struct value value;

	parser->wants_constant = true;
	value = parse_expression(parser);
	parser->wants_constant = wanted;
	for (int i = 0; i < value_size(value); i++)
		if (!graph_is_constant(&parser->graph, value_at(parser, value, i)))
			parser_fail(
				parser, place,
				"expected a constant, found something that depends on a signal or parameter");
	return parser->error ? (struct value){} : value;
}

double parse_constant(struct parser *parser)
{
	const char *place = parser->token.start;
	struct value value = parse_constants(parser);

	if (value.rank > RANK_NUMBER)
		parser_fail(parser, place, "expected a number, found %s", value_shape(value).text);
	return parser->error ? 0 : parser->graph.node[value_at(parser, value, 0)].value;
}
