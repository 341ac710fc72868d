/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the parts of the description parser share. */
#ifndef HRPINN_PLANT_PARSER_H
#define HRPINN_PLANT_PARSER_H

#include "support/base.h"
#include "model/plant/plant.h"

/* Any other token is its own character, with '^' for "**". */
enum {
	TOKEN_END = 256,
	TOKEN_NEWLINE,
	TOKEN_NAME,
	TOKEN_NUMBER
};

struct token {
	int kind;
	const char *start, *end;
	char name[HRPINN_SIGNAL_NAME_SIZE];
	double value;
};

struct symbol {
	struct token token; /* its declaration */
	int node;
};

/* After the first error every token is TOKEN_END, so parsing unwinds without checks. */
struct parser {
	struct plant *plant;
	const char *origin;
	struct token token;
	const char *consumed; /* the end of the token before */
	struct symbol *symbol;
	int symbols;
	int nesting;
	int error;
};

/* scan.c */
void parser_fail(struct parser *parser, const char *place, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void parser_expected(struct parser *parser, const char *what);
int parser_line(const struct parser *parser, const char *place);
void parser_advance(struct parser *parser);
bool parser_accept(struct parser *parser, int kind);
bool parser_accept_word(struct parser *parser, const char *word);
void parser_expect(struct parser *parser, int kind, const char *what);
void parser_close(struct parser *parser, const char *bracket);

/* expression.c */
int parser_node(struct parser *parser, struct expr node);
const struct symbol *parser_find(const struct parser *parser, const char *name);
bool parser_is_builtin(const char *name);
int parse_expression(struct parser *parser);
double parse_constant(struct parser *parser);

/* parse.c */
const char *plant_setting_name(enum plant_setting setting);

/* graph.c */
void plant_prune(struct plant *plant);
void plant_find_positions(struct plant *plant);

#endif /* HRPINN_PLANT_PARSER_H */
