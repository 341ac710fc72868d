// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The names that a description declares. */
#include <string.h>

#include "model/plant/parser.h"

/* So many comparisons of names count as one unit of work. */
#define NAMES_PER_UNIT 32

struct symbol *parser_find(struct parser *parser, const char *name)
{
	int visible = parser->frame ? parser->frame->symbols : parser->symbols;

	parser->work += visible / NAMES_PER_UNIT;
	for (int i = 0; i < visible; i++)
		if (!strcmp(parser->symbol[i].token.name, name))
			return &parser->symbol[i];
	return NULL;
}

/* Only the words of the first release are reserved. Later ones are told from names by their place. */
struct token parse_new_name(struct parser *parser)
{
	struct token name = parser->token;

	parser_expect(parser, TOKEN_NAME, "a name");
	if (parser_is_keyword(name.name) || parser_is_reserved_function(name.name) ||
	    !strcmp(name.name, "pi") || !strcmp(name.name, "inf"))
		parser_fail(parser, name.start, "'%s' belongs to the language; choose another name",
			    name.name);
	return name;
}

struct symbol *parser_declare(struct parser *parser, const struct token *name, struct value value)
{
	const struct symbol *old = parser_find(parser, name->name);
	struct symbol *symbol;

	if (old)
		parser_fail(parser, name->start, "'%s' is already declared, on line %d%s",
			    name->name, parser_line(parser, old->token.start),
			    old->first_state >= 0 ? "; a state's equation is written NAME' = ..." :
						    "");
	if (parser->used_dt && !strcmp(name->name, "dt"))
		parser_fail(parser, name->start,
			    "'dt' has stood for the step above; choose another name");
	if (parser->symbols == PLANT_MAX_NAMES)
		parser_fail(parser, name->start, "a plant has at most %d names", PLANT_MAX_NAMES);
	if (parser->error)
		return NULL;
	symbol = APPEND(parser->symbol, parser->symbols);
	*symbol = (struct symbol){ .token = *name, .value = value, .first_state = -1 };
	return symbol;
}
