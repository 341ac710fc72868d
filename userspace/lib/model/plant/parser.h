/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the parts of the description parser share. */
#ifndef HRPINN_PLANT_PARSER_H
#define HRPINN_PLANT_PARSER_H

#include "support/base.h"
#include "model/plant/plant.h"

#define MAX_ARGUMENTS 16
#define NO_EQUATION (-1)

/* Any other token is its own character, with '^' for "**". */
enum {
	TOKEN_END = 256,
	TOKEN_NEWLINE,
	TOKEN_NAME,
	TOKEN_NUMBER,
	TOKEN_STRING,
	TOKEN_AT_MOST,
	TOKEN_AT_LEAST
};

struct token {
	int kind;
	const char *start, *end;
	char name[HRPINN_SIGNAL_NAME_SIZE];
	double value;
	bool starts_line;
	int brackets; /* that are open after it */
};

/* The shape is unknown in a function that is being defined, and after an error. */
enum rank {
	RANK_UNKNOWN,
	RANK_NUMBER,
	RANK_VECTOR,
	RANK_MATRIX
};

/* What an expression gives: nodes in the parser's pool, row after row. A vector is one column. */
struct value {
	enum rank rank;
	int rows, columns;
	int first;
	bool condition; /* its elements are 0 or 1 */
};

struct function {
	struct token body; /* its first token */
	char argument[MAX_ARGUMENTS][HRPINN_SIGNAL_NAME_SIZE];
	int arguments;
};

/* Arrays of the graph. A slope or a reciprocal width belongs to the interval after its knot. */
struct lookup {
	int arguments;
	int knots[2], reciprocal_widths[2];
	int values, slopes;
};

struct symbol {
	struct token token; /* its declaration */
	struct value value;
	int first_state; /* or -1 */
	struct function *function;
	struct lookup *lookup;
};

/* A function's body is parsed again at each call, with the names that it could see when defined. */
struct frame {
	const struct token *name;
	const struct function *function;
	const struct value *argument;
	int symbols;
	const char *call; /* the outermost one; NULL in the definition */
};

struct delay_place {
	int node;
	const char *place;
};

/* After the first error every token is TOKEN_END, so parsing unwinds without checks. */
struct parser {
	struct plant *plant;
	struct graph graph;
	const char *origin;
	bool reads_files;
	struct token token;
	const char *consumed; /* the end of the token before */
	struct symbol *symbol;
	int symbols;
	int *pool, pooled;
	struct delay_place *delay;
	int delays;
	const struct frame *frame;
	int nesting;
	int undefined; /* inside what may be infinite, such as a branch of a choice */
	bool wants_constant, used_dt;
	int table_values;
	long work;
	int error;
};

/* Where a value stands in the text. plant_text() writes it again if it has changed. */
struct plant_source {
	size_t start, end;
	char *pattern; /* of the new text, with a '?' for each number */
	bool delays; /* the numbers are delays of inputs, and not parameters */
	int first, count;
	bool stale; /* written in any case, as a table from a file is */
};

/* scan.c */
void parser_fail(struct parser *parser, const char *place, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void parser_expected(struct parser *parser, const char *what);
int parser_line(const struct parser *parser, const char *place);
/* Counts @amount towards the limit on how far a description may expand. False after any error. */
bool parser_spend(struct parser *parser, long amount);
void parser_advance(struct parser *parser);
struct token parser_peek(const struct parser *parser);
bool parser_accept(struct parser *parser, int kind);
bool parser_accept_word(struct parser *parser, const char *word);
void parser_expect(struct parser *parser, int kind, const char *what);
void parser_close(struct parser *parser, const char *bracket);

/* value.c */
static inline int value_size(struct value value)
{
	return value.rows * value.columns;
}

/* Element @i. A number spreads. */
static inline int value_at(const struct parser *parser, struct value value, int i)
{
	return parser->pool[value.first + (value.rank == RANK_NUMBER ? 0 : i)];
}

static inline void value_set(struct parser *parser, struct value value, int i, int node)
{
	parser->pool[value.first + i] = node;
}

/* Of zeros. These give an unknown value, which has no elements, after an error. */
struct value value_create(struct parser *parser, enum rank rank, int rows, int columns);
struct value value_like(struct parser *parser, struct value shape);
struct value value_of_node(struct parser *parser, int node);
/* Such as "a vector of 3". */
struct shape_text {
	char text[48];
};

struct shape_text value_shape(struct value value);
/* @value with the shape that @name is declared to have. */
struct value value_fit(struct parser *parser, const char *place, struct value value,
		       struct value shape, const char *name);
/* Zeros, in the shape that the @count operands of @what share, but for the numbers among them. */
struct value value_broadcast(struct parser *parser, const char *place, const char *what,
			     const struct value *operand, int count);
/* An operator as the text has it, with constants folded but nothing simplified. */
int parser_operator(struct parser *parser, enum expr_kind kind, int a, int b);
/* Refuses too many terms, and a constant element that is not finite. */
struct value value_checked(struct parser *parser, const char *place, struct value value);

/* symbol.c */
struct symbol *parser_find(struct parser *parser, const char *name);
struct token parse_new_name(struct parser *parser);
/* NULL after an error. */
struct symbol *parser_declare(struct parser *parser, const struct token *name, struct value value);

/* expression.c */
struct value parse_expression(struct parser *parser);
/* Any indices in square brackets that follow @value. */
struct value parse_indices(struct parser *parser, struct value value);
struct value parse_constants(struct parser *parser);
double parse_constant(struct parser *parser);

/* call.c */
bool parser_is_reserved_function(const char *name);
struct value parse_call(struct parser *parser, const struct token *name);
void parse_function(struct parser *parser);

/* algebra.c: each takes arguments of known shape. */
struct call {
	struct parser *parser;
	const char *name, *place;
	struct value argument[MAX_ARGUMENTS];
	int arguments;
};

struct value algebra_product(const struct call *call);
struct value algebra_transpose(const struct call *call);
struct value algebra_solve(const struct call *call);
struct value algebra_dot(const struct call *call);
struct value algebra_cross(const struct call *call);
struct value algebra_norm(const struct call *call);
struct value algebra_sum(const struct call *call);
struct value algebra_qmul(const struct call *call);
struct value algebra_conj(const struct call *call);
struct value algebra_rotate(const struct call *call);

/* lookup.c */
void parse_table(struct parser *parser);
int lookup_emit(struct graph *graph, const struct lookup *lookup, const int *x);

/* declaration.c */
void parse_state(struct parser *parser);
void parse_input(struct parser *parser);
void parse_output(struct parser *parser);
void parse_parameter(struct parser *parser);
void parse_residual(struct parser *parser);
/* What follows NAME in NAME = ... */
struct value parse_definition(struct parser *parser, const struct token *name);

/* The words that may follow a parameter's or a table's values. */
struct qualifiers {
	struct value low, high;
	const char *bounds; /* where those stand, or NULL */
	bool trainable, tunable;
};

void parse_qualifiers(struct parser *parser, struct qualifiers *qualifiers);
/* Makes a parameter of each of the constants @value. @place is where they stand. */
void parser_add_parameters(struct parser *parser, const struct token *name, const char *place,
			   struct value value, const struct qualifiers *qualifiers);

/* parse.c */
bool parser_is_keyword(const char *name);
const char *plant_setting_name(enum plant_setting setting);

/* text.c: the pattern of a source that is written as a value of this shape. */
char *source_pattern(struct value shape);

#endif /* HRPINN_PLANT_PARSER_H */
