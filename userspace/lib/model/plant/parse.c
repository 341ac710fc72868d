// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The statements of a description. Documentation/plants.rst defines the language. */
#include <math.h>
#include <string.h>

#include "model/plant/parser.h"
#include "model/plant/step.h"
#include "model/plant/structure.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* From @start to the last token taken. */
static struct plant_span span_from(const struct parser *parser, const char *start, double value)
{
	const char *text = parser->plant->text;

	return (struct plant_span){ start - text, parser->consumed - text, value };
}

static void parse_version(struct parser *parser)
{
	const char *start = parser->token.start;
	double version = parse_constant(parser);

	if (version != PLANT_VERSION)
		parser_fail(parser, start, "found version %g of the format, expected %d", version,
			    PLANT_VERSION);
}

static double parse_step(struct parser *parser)
{
	const char *start = parser->token.start;
	double step = parse_constant(parser);

	if (parser_accept_word(parser, "Hz")) {
		step = 1 / step;
	} else if (parser->token.kind == TOKEN_NAME) {
		if (to_seconds(&step, parser->token.name))
			parser_advance(parser);
		else
			parser_expected(parser, "ns, us, ms, s, min, h or Hz");
	}
	if (step < PLANT_MIN_STEP || step > PLANT_MAX_STEP)
		parser_fail(parser, start, "found a step of %g s, expected %g to %g", step,
			    PLANT_MIN_STEP, PLANT_MAX_STEP);
	return step;
}

static double parse_substeps(struct parser *parser)
{
	const char *start = parser->token.start;
	double count = parse_constant(parser);

	if (count < 1 || count > PLANT_MAX_SUBSTEPS || count != floor(count))
		parser_fail(parser, start, "found %g substeps, expected a whole number, 1 to %d",
			    count, PLANT_MAX_SUBSTEPS);
	return count;
}

/* One of @names, which may have hyphens in them. */
static int parse_choice(struct parser *parser, const char *const *names, const char *expected)
{
	struct token *token = &parser->token;

	if (token->kind == TOKEN_NAME)
		token->end = token->start + strcspn(token->start, "# \t\n\v\f\r");
	for (int i = 0; names[i]; i++) {
		size_t length = token->end - token->start;

		if (length == strlen(names[i]) && !strncasecmp(token->start, names[i], length) &&
		    parser_accept(parser, TOKEN_NAME))
			return i;
	}
	parser_expected(parser, expected);
	return 0;
}

static double parse_integrator(struct parser *parser)
{
	return parse_choice(parser, integrator_names,
			    "rk4, heun, euler or semi-implicit, or implicit for a stiff plant");
}

static double parse_input_mode(struct parser *parser)
{
	return parse_choice(parser, input_mode_names,
			    "held or interpolated ('input' declares an input)");
}

static void refuse_state(struct parser *parser, const struct token *name)
{
	const char **names __autofree = NEW(const char *, parser->symbols);
	int count = 0;

	for (int i = 0; i < parser->symbols; i++)
		if (parser->symbol[i].first_state >= 0)
			names[count++] = parser->symbol[i].token.name;
	if (count)
		parser_fail(parser, name->start, "'%s' is no state; the nearest is '%s'",
			    name->name, nearest_name(name->name, names, count));
	else
		parser_fail(parser, name->start, "'%s' is no state; write 'state %s' above",
			    name->name, name->name);
}

/* What follows the @name of a state: its derivative, or its next value if it is @discrete. */
static void parse_equation(struct parser *parser, const struct token *name, bool discrete)
{
	const struct symbol *symbol = parser_find(parser, name->name);
	struct plant_signal *state;
	struct value part, value;
	const char *place;

	if (!symbol || symbol->first_state < 0) {
		refuse_state(parser, name);
		return;
	}
	part = parse_indices(parser, symbol->value);
	if (!discrete)
		parser_expect(parser, '\'', "a ' after the state");
	if (!discrete && parser->token.kind == '\'')
		parser_fail(
			parser, name->start,
			"equations are of first order; make the rate of '%s' a state of its own",
			name->name);
	if (parser->error)
		return;
	state = &parser->plant->state[symbol->first_state + part.first - symbol->value.first];
	for (int i = 0; i < value_size(part); i++)
		if (state[i].node != NO_EQUATION)
			parser_fail(parser, name->start, "'%s' already has an equation",
				    state[i].name);
	parser_expect(parser, '=', "'=' and an expression");
	place = parser->token.start;
	value = value_fit(parser, place, parse_expression(parser), part,
			  part.rank == RANK_NUMBER ? state->name : name->name);
	for (int i = 0; i < value_size(value); i++) {
		state[i].node = value_at(parser, value, i);
		state[i].discrete = discrete;
	}
}

static void parse_next(struct parser *parser)
{
	const struct token name = parse_new_name(parser);

	parse_equation(parser, &name, true);
}

/* The settings come first, in the order of their enum. Declarations take lists. */
static const struct statement {
	const char *keyword;
	double (*setting)(struct parser *parser);
	void (*declaration)(struct parser *parser);
	bool unreserved; /* a keyword only where a name follows it */
} statements[] = {
	[SETTING_STEP] = { "step", .setting = parse_step },
	[SETTING_INTEGRATOR] = { "integrator", .setting = parse_integrator },
	[SETTING_SUBSTEPS] = { "substeps", .setting = parse_substeps },
	[SETTING_INPUTS] = { "inputs", .setting = parse_input_mode },
	{ "version", .declaration = parse_version },
	{ "state", .declaration = parse_state },
	{ "input", .declaration = parse_input },
	{ "output", .declaration = parse_output },
	{ "parameter", .declaration = parse_parameter },
	{ "residual", .declaration = parse_residual },
	{ "next", .declaration = parse_next, .unreserved = true },
	{ "table", .declaration = parse_table, .unreserved = true },
	{ "function", .declaration = parse_function, .unreserved = true },
};

const char *plant_setting_name(enum plant_setting setting)
{
	return statements[setting].keyword;
}

static const struct statement *find_statement(const char *keyword)
{
	for (size_t i = 0; i < ARRAY_SIZE(statements); i++)
		if (!strcmp(statements[i].keyword, keyword))
			return &statements[i];
	return NULL;
}

bool parser_is_keyword(const char *name)
{
	const struct statement *statement = find_statement(name);

	return statement && !statement->unreserved;
}

static void parse_setting(struct parser *parser, const struct token *keyword,
			  const struct statement *statement)
{
	struct plant_span *written = &parser->plant->written[statement - statements];
	const char *start;
	double value;

	if (written->end)
		parser_fail(parser, keyword->start, "'%s' is already set, on line %d",
			    keyword->name,
			    parser_line(parser, parser->plant->text + written->start));
	parser_accept(parser, '=');
	start = parser->token.start;
	value = statement->setting(parser);
	*written = span_from(parser, start, value);
}

/* Whether a ' comes after any indices. */
static bool derivative_follows(const struct parser *parser)
{
	struct parser ahead = *parser;

	while (ahead.token.kind != TOKEN_END &&
	       (ahead.token.brackets > 0 || ahead.token.kind == ']'))
		parser_advance(&ahead);
	return ahead.token.kind == '\'';
}

static void refuse_statement(struct parser *parser, const struct token *word)
{
	const char *names[ARRAY_SIZE(statements)];

	for (size_t i = 0; i < ARRAY_SIZE(statements); i++)
		names[i] = statements[i].keyword;
	parser_fail(
		parser, word->start,
		"expected NAME = ..., STATE' = ... or a keyword, found '%s'; the nearest is '%s'",
		word->name, nearest_name(word->name, names, ARRAY_SIZE(names)));
}

static void parse_statement(struct parser *parser)
{
	const struct statement *statement = find_statement(parser->token.name);
	struct token word = parser->token;

	if (word.kind != TOKEN_NAME) {
		parser_expected(parser, "a statement");
	} else if (statement &&
		   (!statement->unreserved || parser_peek(parser).kind == TOKEN_NAME)) {
		parser_advance(parser);
		if (statement->setting)
			parse_setting(parser, &word, statement);
		else
			do {
				statement->declaration(parser);
			} while (parser_accept(parser, ','));
	} else {
		parse_new_name(parser);
		if (derivative_follows(parser))
			parse_equation(parser, &word, false);
		else if (parser->token.kind == '=' || parser->token.kind == '[')
			parse_definition(parser, &word);
		else
			refuse_statement(parser, &word);
	}

	if (parser->token.kind == ')' || parser->token.kind == ']')
		parser_fail(parser, parser->token.start, "this '%c' closes no bracket",
			    parser->token.kind);
	else if (parser->token.kind != TOKEN_END)
		parser_expect(parser, TOKEN_NEWLINE, "an operator or the end of the line");
}

/* Where the leaf of @kind and @index is declared. */
static const char *declaration_of(const struct parser *parser, enum expr_kind kind, int index)
{
	for (int s = 0; s < parser->symbols; s++) {
		const struct symbol *symbol = &parser->symbol[s];

		for (int i = 0; i < value_size(symbol->value); i++) {
			const struct expr *node =
				&parser->graph.node[value_at(parser, symbol->value, i)];

			if (node->kind == kind && node->a == index)
				return symbol->token.start;
		}
	}
	return NULL;
}

static void check_complete(struct parser *parser)
{
	const struct plant *plant = parser->plant;

	if (!plant->states && !plant->outputs)
		parser_fail(parser, NULL, "found no state; declare them as in 'state x, v'");
	for (int i = 0; i < plant->states && !parser->error; i++) {
		const char *place;

		if (plant->state[i].node != NO_EQUATION)
			continue;
		place = declaration_of(parser, EXPR_STATE, i);
		parser_fail(parser, place,
			    "state '%s' has no equation; expected a line %.*s' = ...",
			    plant->state[i].name, (int)strcspn(place, "[,=# \t\r\n"), place);
	}
	if (!plant->written[SETTING_STEP].end)
		parser_fail(parser, NULL,
			    "found no time step; expected a line such as 'step 1 ms'");
	value_checked(parser, NULL, (struct value){});
}

static void check_delays(struct parser *parser)
{
	struct plant draft = *parser->plant;
	const char *place = NULL;
	double least, most;
	int node;

	draft.node = parser->graph.node;
	draft.nodes = parser->graph.nodes;
	node = plant_find_lines(&draft, &least, &most);
	free(draft.line);
	if (node < 0)
		return;
	for (int i = parser->delays - 1; i >= 0; i--)
		if (parser->delay[i].node == node)
			place = parser->delay[i].place;
	if (least == most || (isfinite(least) && isfinite(most)))
		parser_fail(parser, place,
			    "this delay can be %g s, expected 0 to %d steps, which is %g s",
			    least < 0 ? least : most, PLANT_MAX_DELAY,
			    PLANT_MAX_DELAY * draft.step);
	else
		parser_fail(
			parser, place,
			"a delay that can change needs finite bounds, as in 'parameter L = 8 in [0, 30] trainable' or clamp(L, 0, 30)");
}

static void check_residuals(struct parser *parser)
{
	const struct plant *plant = parser->plant;
	bool *used __autofree = NEW(bool, parser->graph.nodes);

	for (int i = 0; i < plant->states; i++)
		used[plant->state[i].node] = true;
	for (int i = 0; i < plant->outputs; i++)
		used[plant->output[i].node] = true;
	for (int i = 0; i < plant->features; i++)
		used[plant->feature[i].node] = true;
	expr_mark_operands(parser->graph.node, parser->graph.nodes, used);
	for (int i = 0; i < plant->residuals && !parser->error; i++)
		if (!used[plant->residual[i].node])
			parser_fail(parser, declaration_of(parser, EXPR_RESIDUAL, i),
				    "residual '%s' enters no equation or output",
				    plant->residual[i].name);
}

/* The size of an implicit step depends on how its matrix fills in, so that one is written out. */
static bool step_fits(const struct plant *plant)
{
	int *node __autofree = NEW(int, plant->parameters + plant->states);
	struct graph graph;
	bool fits;

	if (plant->integrator != INTEGRATOR_IMPLICIT)
		return plant->nodes * plant->substeps *
			       integrator_tableau(plant->integrator)->stages <=
		       PLANT_MAX_STEP_NODES;
	graph_init(&graph);
	graph.limit = PLANT_MAX_STEP_NODES;
	for (int i = 0; i < plant->parameters; i++)
		node[i] = graph_leaf(&graph, EXPR_PARAMETER, i);
	plant_emit_step(&(struct plant_binding){ &graph, plant, .parameter = node },
			node + plant->parameters);
	fits = !graph.full;
	graph_release(&graph);
	return fits;
}

static void check_start(struct parser *parser, const char *const *place)
{
	const struct plant *plant = parser->plant;
	double start[PLANT_MAX_STATES];

	plant_start(plant, start);
	for (int i = 0; i < plant->states; i++)
		if (!isfinite(start[i]))
			parser_fail(parser, place[i], "the starting value of '%s' is not finite",
				    plant->state[i].name);
}

static void finish(struct parser *parser)
{
	struct plant *plant = parser->plant;
	const char *place[PLANT_MAX_STATES] = {};

	plant->step = plant->written[SETTING_STEP].value;
	plant->integrator = (int)plant->written[SETTING_INTEGRATOR].value;
	plant->substeps = (int)plant->written[SETTING_SUBSTEPS].value;
	plant->interpolate = plant->written[SETTING_INPUTS].value != 0;
	check_delays(parser);
	check_residuals(parser);
	if (parser->error)
		return;
	for (int s = 0; s < parser->symbols; s++)
		for (int i = 0;
		     parser->symbol[s].first_state >= 0 && i < value_size(parser->symbol[s].value);
		     i++)
			place[parser->symbol[s].first_state + i] = parser->symbol[s].token.start;
	plant_take_graph(plant, &parser->graph);
	plant_find_positions(plant);
	plant_find_smooth_pivots(plant);
	check_start(parser, place);
	if (!step_fits(plant))
		parser_fail(
			parser,
			plant->text + (plant->written[SETTING_SUBSTEPS].start ?:
					       plant->written[SETTING_INTEGRATOR].start),
			"with every stage and substep written out, a step has more than %d terms",
			PLANT_MAX_STEP_NODES);
}

static void parser_release(struct parser *parser)
{
	for (int i = 0; i < parser->symbols; i++) {
		free(parser->symbol[i].function);
		free(parser->symbol[i].lookup);
	}
	free(parser->symbol);
	free(parser->pool);
	free(parser->delay);
	graph_release(&parser->graph);
}

static struct plant *parse(const char *text, const char *origin, bool reads_files)
{
	struct parser parser = { .origin = origin, .reads_files = reads_files };
	struct plant *plant;

	if (strnlen(text, PLANT_MAX_SIZE + 1) > PLANT_MAX_SIZE) {
		hrpinn_error_set(EFBIG, "%s: a plant description has at most %d bytes", origin,
				 PLANT_MAX_SIZE);
		return NULL;
	}
	if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		text += strlen(BYTE_ORDER_MARK);
	plant = NEW(struct plant, 1);
	plant->text = xstrdup(text);
	plant->written[SETTING_SUBSTEPS].value = 1;
	parser.plant = plant;
	parser.token = (struct token){ .kind = TOKEN_NEWLINE, .end = plant->text };
	graph_init(&parser.graph);
	parser.graph.limit = PLANT_MAX_NODES;
	value_of_node(&parser, GRAPH_ZERO); /* what an unknown value points at */

	parser_advance(&parser);
	while (parser.token.kind != TOKEN_END)
		parse_statement(&parser);
	if (!parser.error)
		check_complete(&parser);
	if (!parser.error)
		finish(&parser);
	parser_release(&parser);
	if (!parser.error)
		return plant;
	plant_free(plant);
	errno = -parser.error;
	return NULL;
}

struct plant *plant_parse(const char *text, const char *origin)
{
	return parse(text, origin, false);
}

struct plant *plant_parse_file(const char *text, const char *origin)
{
	return parse(text, origin, true);
}
