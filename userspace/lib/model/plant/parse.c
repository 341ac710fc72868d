// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The statements of a description. Documentation/plants.rst defines the language. */
#include <math.h>
#include <string.h>

#include "model/plant/parser.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_EQUATION (-1)

static bool is_keyword(const char *name);

/* Takes a name that is about to be declared. */
static struct token parse_new_name(struct parser *parser)
{
	struct token name = parser->token;

	parser_expect(parser, TOKEN_NAME, "a name");
	if (is_keyword(name.name) || parser_is_builtin(name.name))
		parser_fail(parser, name.start, "'%s' belongs to the language; choose another name",
			    name.name);
	return name;
}

static void declare(struct parser *parser, const struct token *name, int node)
{
	const struct symbol *old = parser_find(parser, name->name);

	if (old)
		parser_fail(parser, name->start, "'%s' is already declared, on line %d%s",
			    name->name, parser_line(parser, old->token.start),
			    parser->plant->node[old->node].kind == EXPR_STATE ?
				    "; a state's equation is written NAME' = ..." :
				    "");
	else if (parser->symbols == PLANT_MAX_NAMES)
		parser_fail(parser, name->start, "a plant has at most %d names", PLANT_MAX_NAMES);
	else
		*APPEND(parser->symbol, parser->symbols) = (struct symbol){ *name, node };
}

static int declare_leaf(struct parser *parser, const struct token *name, enum expr_kind kind,
			int index)
{
	int node = parser_node(parser, (struct expr){ .kind = kind, .a = index });

	declare(parser, name, node);
	return node;
}

static void check_count(struct parser *parser, const struct token *last, int count, int limit,
			const char *what)
{
	if (count > limit)
		parser_fail(parser, last->start, "a plant has at most %d %s", limit, what);
}

static struct plant_signal signal_of(const struct token *name, int node)
{
	struct plant_signal signal = { .node = node, .low = -INFINITY, .high = INFINITY };

	memcpy(signal.name, name->name, sizeof(signal.name));
	return signal;
}

/* States, inputs and outputs head the columns of tables, beside time. */
static struct token parse_column_name(struct parser *parser)
{
	struct token name = parse_new_name(parser);

	if (!strcmp(name.name, "t"))
		parser_fail(parser, name.start, "'t' is the time column; choose another name");
	return name;
}

static double parse_bound(struct parser *parser)
{
	struct parser ahead = *parser;
	bool negative = parser_accept(&ahead, '-');

	if (!parser_accept_word(&ahead, "inf"))
		return parse_constant(parser);
	*parser = ahead;
	return negative ? -INFINITY : INFINITY;
}

static void parse_limits(struct parser *parser, struct plant_signal *state)
{
	const char *bracket = parser->token.start;

	parser_expect(parser, '[', "limits such as [0, 10]");
	state->low = parse_bound(parser);
	parser_expect(parser, ',', "',' and an upper limit");
	state->high = parse_bound(parser);
	parser_close(parser, bracket);
	if (state->low >= state->high)
		parser_fail(parser, bracket, "the lower limit, %g, must be below the upper, %g",
			    state->low, state->high);
	if (state->limit == LIMIT_WRAP && !isfinite(state->high - state->low))
		parser_fail(parser, bracket, "a state wraps between finite limits");
}

static void parse_state(struct parser *parser)
{
	struct token name = parse_column_name(parser);
	struct plant_signal state = signal_of(&name, NO_EQUATION);
	struct plant *plant = parser->plant;

	declare_leaf(parser, &name, EXPR_STATE, plant->states);
	if (parser_accept_word(parser, "in")) {
		state.limit = LIMIT_BOUNDS;
		parse_limits(parser, &state);
	} else if (parser_accept_word(parser, "wraps")) {
		state.limit = LIMIT_WRAP;
		state.low = -M_PI;
		state.high = M_PI;
		if (parser->token.kind == '[')
			parse_limits(parser, &state);
	} else if (parser->token.kind == TOKEN_NAME) {
		parser_expected(parser, "',', 'in' or 'wraps'");
	}
	*APPEND(plant->state, plant->states) = state;
	check_count(parser, &name, plant->states, HRPINN_MAX_STATES, "states");
}

static void parse_input(struct parser *parser)
{
	struct token name = parse_column_name(parser);
	struct plant *plant = parser->plant;

	declare_leaf(parser, &name, EXPR_INPUT, plant->inputs);
	*APPEND(plant->input, plant->inputs) = signal_of(&name, 0);
	check_count(parser, &name, plant->inputs, PLANT_MAX_INPUTS, "inputs");
}

static int parse_definition(struct parser *parser, const struct token *name)
{
	int node;

	parser_expect(parser, '=', "'=' and an expression");
	node = parse_expression(parser);
	declare(parser, name, node);
	return node;
}

static void parse_output(struct parser *parser)
{
	struct token name = parse_column_name(parser);
	int node = parse_definition(parser, &name);
	struct plant *plant = parser->plant;

	*APPEND(plant->output, plant->outputs) = signal_of(&name, node);
	check_count(parser, &name, plant->outputs, PLANT_MAX_OUTPUTS, "outputs");
}

/* From @start to the last token taken. */
static struct plant_span span_from(const struct parser *parser, const char *start, double value)
{
	const char *text = parser->plant->text;

	return (struct plant_span){ start - text, parser->consumed - text, value };
}

static void parse_parameter(struct parser *parser)
{
	struct token name = parse_new_name(parser);
	struct plant *plant = parser->plant;
	struct plant_parameter parameter;
	const char *start;

	memcpy(parameter.name, name.name, sizeof(parameter.name));
	parser_expect(parser, '=', "'=' and a value");
	start = parser->token.start;
	parameter.value = parse_constant(parser);
	parameter.written = span_from(parser, start, parameter.value);
	parameter.trainable = parser_accept_word(parser, "trainable");
	if (parser->token.kind == TOKEN_NAME)
		parser_expected(parser, "',', 'trainable' or the end of the line");
	declare_leaf(parser, &name, EXPR_PARAMETER, plant->parameters);
	*APPEND(plant->parameter, plant->parameters) = parameter;
	check_count(parser, &name, plant->parameters, PLANT_MAX_PARAMETERS, "parameters");
}

/* A feature is named by its text where that is short enough, and otherwise by its place. */
static void parse_feature(struct parser *parser)
{
	struct plant *plant = parser->plant;
	struct token name = { .start = parser->token.start };
	int node = parse_expression(parser);
	size_t length = parser->consumed - name.start;

	if (length < sizeof(name.name) && length <= strcspn(name.start, "\t\n\v\f\r"))
		memcpy(name.name, name.start, length);
	else
		snprintf(name.name, sizeof(name.name), "feature%d", plant->features + 1);
	*APPEND(plant->feature, plant->features) = signal_of(&name, node);
	check_count(parser, &name, plant->features, PLANT_MAX_FEATURES, "network inputs");
}

static void parse_residual(struct parser *parser)
{
	struct token name[PLANT_MAX_RESIDUALS + 1];
	struct plant *plant = parser->plant;
	const char *bracket;
	int count = 0;

	if (plant->residuals)
		parser_fail(parser, parser->token.start,
			    "a plant has one network; write residual a, b = network(...)");
	do {
		name[count++] = parse_new_name(parser);
		check_count(parser, &name[count - 1], count, PLANT_MAX_RESIDUALS, "residuals");
	} while (parser_accept(parser, ','));
	if (!parser_accept(parser, '=') || !parser_accept_word(parser, "network"))
		parser_expected(parser, "'= network(...)'");
	bracket = parser->token.start;
	parser_expect(parser, '(', "'(' and what the network sees");
	do {
		parse_feature(parser);
	} while (parser_accept(parser, ','));
	parser_close(parser, bracket);

	for (int i = 0; i < count; i++) {
		int node = declare_leaf(parser, &name[i], EXPR_RESIDUAL, i);

		*APPEND(plant->residual, plant->residuals) = signal_of(&name[i], node);
	}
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
	return parse_choice(parser, integrator_names, "rk4, heun, euler or semi-implicit");
}

static double parse_input_mode(struct parser *parser)
{
	return parse_choice(parser, input_mode_names,
			    "held or interpolated ('input' declares an input)");
}

/* The settings come first, in the order of their enum. Declarations take lists. */
static const struct statement {
	const char *keyword;
	double (*setting)(struct parser *parser);
	void (*declaration)(struct parser *parser);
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

static bool is_keyword(const char *name)
{
	return find_statement(name);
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

static void parse_derivative(struct parser *parser, const struct token *name)
{
	const char *names[HRPINN_MAX_STATES];
	struct plant *plant = parser->plant;
	int i;

	for (i = 0; i < plant->states && strcmp(plant->state[i].name, name->name) != 0; i++)
		names[i] = plant->state[i].name;
	if (!plant->states) {
		parser_fail(parser, name->start, "'%s' is no state; write 'state %s' above",
			    name->name, name->name);
	} else if (i == plant->states) {
		parser_fail(parser, name->start, "'%s' is no state; the nearest is '%s'",
			    name->name, nearest_name(name->name, names, plant->states));
	} else if (parser->token.kind == '\'') {
		parser_fail(
			parser, name->start,
			"equations are of first order; make the rate of '%s' a state of its own",
			name->name);
	} else if (plant->state[i].node != NO_EQUATION) {
		parser_fail(parser, name->start, "'%s' already has an equation", name->name);
	} else {
		parser_expect(parser, '=', "'=' and an expression");
		plant->state[i].node = parse_expression(parser);
	}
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
	} else if (statement) {
		parser_advance(parser);
		if (statement->setting)
			parse_setting(parser, &word, statement);
		else
			do {
				statement->declaration(parser);
			} while (parser_accept(parser, ','));
	} else {
		parse_new_name(parser);
		if (parser_accept(parser, '\''))
			parse_derivative(parser, &word);
		else if (parser->token.kind == '=')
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

static const char *declaration_of(const struct parser *parser, const struct plant_signal *signal)
{
	return parser_find(parser, signal->name)->token.start;
}

static void check_complete(struct parser *parser)
{
	const struct plant *plant = parser->plant;

	if (!plant->states)
		parser_fail(parser, NULL, "found no state; declare them as in 'state x, v'");
	for (const struct plant_signal *s = plant->state; s && s < plant->state + plant->states;
	     s++)
		if (s->node == NO_EQUATION)
			parser_fail(parser, declaration_of(parser, s),
				    "state '%s' has no equation; expected a line %s' = ...",
				    s->name, s->name);
	if (!plant->written[SETTING_STEP].end)
		parser_fail(parser, NULL,
			    "found no time step; expected a line such as 'step 1 ms'");
}

static void finish(struct parser *parser)
{
	struct plant *plant = parser->plant;

	plant->step = plant->written[SETTING_STEP].value;
	plant->integrator = (int)plant->written[SETTING_INTEGRATOR].value;
	plant->substeps = (int)plant->written[SETTING_SUBSTEPS].value;
	plant->interpolate = plant->written[SETTING_INPUTS].value != 0;
	plant_prune(plant);
	for (int i = 0; i < plant->residuals; i++)
		if (plant->residual[i].node < 0)
			parser_fail(parser, declaration_of(parser, &plant->residual[i]),
				    "residual '%s' enters no equation or output",
				    plant->residual[i].name);
	if (!parser->error)
		plant_find_positions(plant);
}

struct plant *plant_parse(const char *text, const char *origin)
{
	struct parser parser = { .origin = origin };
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
	parser_node(&parser, (struct expr){ .kind = EXPR_CONSTANT });

	parser_advance(&parser);
	while (parser.token.kind != TOKEN_END)
		parse_statement(&parser);
	if (!parser.error)
		check_complete(&parser);
	if (!parser.error)
		finish(&parser);
	free(parser.symbol);
	if (!parser.error)
		return plant;
	plant_free(plant);
	errno = -parser.error;
	return NULL;
}
