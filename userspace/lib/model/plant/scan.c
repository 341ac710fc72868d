// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The tokens of a description, and errors that point at them. */
#include <ctype.h>
#include <jansson.h>
#include <stdarg.h>
#include <string.h>

#include "model/plant/parser.h"

#define DIGITS "0123456789"
/* Tokens read and elements made, with functions expanded: a few tenths of a second. */
#define MAX_WORK 4000000

static bool ends_line(const char *at)
{
	return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

static bool continues_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

int parser_line(const struct parser *parser, const char *place)
{
	int line = 1;

	for (const char *at = parser->plant->text; at < place; at++)
		line += ends_line(at);
	return line;
}

static int column_of(const struct parser *parser, const char *place)
{
	int column = 1;

	for (; place > parser->plant->text && !ends_line(place - 1); place--)
		column += !continues_character(place[-1]);
	return column;
}

/* @place is NULL for a fault of the description as a whole. */
void parser_fail(struct parser *parser, const char *place, const char *format, ...)
{
	char message[768], context[80] = "";
	va_list arguments;

	parser->token.kind = TOKEN_END;
	if (parser->error)
		return;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	if (place && parser->frame && parser->frame->call) {
		snprintf(context, sizeof(context), " (in '%s', on line %d)",
			 parser->frame->name->name, parser_line(parser, place));
		place = parser->frame->call;
	}
	if (place)
		parser->error = fail(EINVAL, "%s:%d:%d: %s%s", parser->origin,
				     parser_line(parser, place), column_of(parser, place), message,
				     context);
	else
		parser->error = fail(EINVAL, "%s: %s", parser->origin, message);
}

bool parser_spend(struct parser *parser, long amount)
{
	parser->work += amount;
	if (parser->work > MAX_WORK)
		parser_fail(
			parser, parser->consumed,
			"with its functions and matrices written out, the description passes the limit of %d operations",
			MAX_WORK);
	return !parser->error;
}

void parser_expected(struct parser *parser, const char *what)
{
	const struct token *token = &parser->token;

	if (token->kind == TOKEN_END || token->kind == TOKEN_NEWLINE)
		parser_fail(parser, parser->consumed, "expected %s, found the end of the line",
			    what);
	else if (token->kind == '=' && *token->end == '=')
		parser_fail(parser, token->start, "found '=='; conditions have < <= > and >=");
	else
		parser_fail(parser, token->start, "expected %s, found '%.*s'", what,
			    (int)MIN(token->end - token->start, 40), token->start);
}

/* Comments travel in a model's JSON header, so they must be what JSON can hold. */
static bool is_utf8(const char *text, size_t length)
{
	json_t *string = json_stringn(text, length);
	bool valid = string;

	json_decref(string);
	return valid;
}

/* Skips blanks, comments and line ends, and tells whether there was one of the last. */
static const char *skip_space(struct parser *parser, const char *at, bool *newline)
{
	for (;; at++) {
		if (*at == '#') {
			size_t length = strcspn(at, "\r\n");

			if (!is_utf8(at, length))
				parser_fail(parser, at, "this comment is not UTF-8 text");
			at += length;
		}
		if (!isspace_l((unsigned char)*at, c_locale()))
			return at;
		*newline |= ends_line(at);
	}
}

static bool is_operator(const struct token *token)
{
	return token->kind == TOKEN_AT_MOST || token->kind == TOKEN_AT_LEAST ||
	       (token->kind < TOKEN_END && strchr("+-*/^(,=@<>", token->kind));
}

/* A line goes on inside brackets, or if the next starts with an operator, or is indented after one. */
static bool line_continues(const struct token *previous, const char *next)
{
	if (previous->brackets > 0 || (*next && strchr("+-*/^)@<>", *next)))
		return true;
	return is_operator(previous) && isblank((unsigned char)next[-1]);
}

static void scan_name(struct parser *parser, struct token *token)
{
	token->kind = TOKEN_NAME;
	while (isalnum_l((unsigned char)*token->end, c_locale()) || *token->end == '_')
		token->end++;
	if (token->end - token->start < HRPINN_SIGNAL_NAME_SIZE)
		memcpy(token->name, token->start, token->end - token->start);
	else
		parser_fail(parser, token->start, "a name has at most %d characters",
			    HRPINN_SIGNAL_NAME_SIZE - 1);
}

static void scan_number(struct parser *parser, struct token *token)
{
	char *end;

	token->kind = TOKEN_NUMBER;
	token->value = number_scan(token->start, &end);
	token->end = end;
	if (*end == '.' || strspn(token->start, DIGITS ".eE+-") < (size_t)(end - token->start))
		parser_fail(parser, token->start, "expected a decimal number such as 1.5e-3");
}

static void scan_string(struct parser *parser, struct token *token)
{
	token->kind = TOKEN_STRING;
	while (*token->end != '"' && (unsigned char)*token->end >= ' ')
		token->end++;
	if (*token->end == '"' && is_utf8(token->start, token->end - token->start))
		token->end++;
	else
		parser_fail(parser, token->start, "expected UTF-8 text and a closing '\"'");
}

static void refuse_character(struct parser *parser, const char *at)
{
	int length = 1;

	while (length < 4 && continues_character(at[length]))
		length++;
	if (length > 1 && is_utf8(at, length))
		parser_fail(parser, at, "found '%.*s', but only comments may go beyond ASCII",
			    length, at);
	else
		parser_fail(parser, at, "found the byte 0x%02x, expected text", (unsigned char)*at);
}

void parser_advance(struct parser *parser)
{
	struct token *token = &parser->token;
	const struct token previous = *token;
	bool newline = false;
	const char *at;

	if (parser->error)
		return;
	parser->consumed = token->end;
	at = skip_space(parser, token->end, &newline);
	if (!parser_spend(parser, 1 + (at - token->end) / 8))
		return;
	*token = (struct token){ .kind = (unsigned char)*at, .start = at, .end = at + 1 };
	token->starts_line = newline;
	token->brackets = previous.brackets + (*at == '(' || *at == '[') -
			  (*at == ')' || *at == ']');
	if (!*at || (newline && previous.kind != TOKEN_NEWLINE && !line_continues(&previous, at))) {
		token->brackets = 0;
		token->kind = *at ? TOKEN_NEWLINE : TOKEN_END;
		token->end = at;
	} else if (isalpha_l(token->kind, c_locale()) || *at == '_') {
		scan_name(parser, token);
	} else if (isdigit(token->kind) || (*at == '.' && isdigit((unsigned char)at[1]))) {
		scan_number(parser, token);
	} else if (!strncmp(at, "**", 2)) {
		token->kind = '^';
		token->end++;
	} else if ((*at == '<' || *at == '>') && at[1] == '=') {
		token->kind = *at == '<' ? TOKEN_AT_MOST : TOKEN_AT_LEAST;
		token->end++;
	} else if (*at == '"') {
		scan_string(parser, token);
	} else if (!isgraph_l(token->kind, c_locale())) {
		refuse_character(parser, at);
	}
}

struct token parser_peek(const struct parser *parser)
{
	struct parser ahead = *parser;

	parser_advance(&ahead);
	return ahead.token;
}

bool parser_accept(struct parser *parser, int kind)
{
	if (parser->token.kind != kind)
		return false;
	parser_advance(parser);
	return true;
}

bool parser_accept_word(struct parser *parser, const char *word)
{
	return !strcmp(parser->token.name, word) && parser_accept(parser, TOKEN_NAME);
}

void parser_expect(struct parser *parser, int kind, const char *what)
{
	if (!parser_accept(parser, kind))
		parser_expected(parser, what);
}

/* Takes the partner of the opening @bracket. */
void parser_close(struct parser *parser, const char *bracket)
{
	bool round = *bracket == '(';

	if (parser->token.kind == TOKEN_END ||
	    (parser->token.starts_line && parser->token.kind == TOKEN_NAME))
		parser_fail(parser, bracket, "this '%c' is never closed", *bracket);
	parser_expect(parser, round ? ')' : ']', round ? "an operator or ')'" : "',' or ']'");
}
