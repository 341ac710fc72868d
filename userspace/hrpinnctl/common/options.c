// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Parses a command's table of options with argp, which also derives --help from it. */
#include <argp.h>
#include <math.h>
#include <string.h>

#include "hrpinnctl/common/cli.h"

#define FIRST_LONG_KEY 256

struct parser {
	const struct cli_option *options;
	struct argp_option *table; /* one entry for each option */
	struct strings words;
};

/* Everything that the command line gave, so that it is owned until the process ends. */
static void **kept;
static size_t kept_count;

static void *keep(void *memory)
{
	*APPEND(kept, kept_count) = memory;
	return memory;
}

static void add_string(struct strings *strings, const char *text)
{
	const char **longer = keep(NEW(const char *, strings->count + 2));

	for (int i = 0; i < strings->count; i++)
		longer[i] = strings->value[i];
	longer[strings->count++] = text;
	strings->value = longer;
}

static char *list_choices(const char *const *choices)
{
	char *text = keep(xstrdup(*choices));

	while (*++choices)
		text = keep(xasprintf("%s%s%s", text, choices[1] ? ", " : " or ", *choices));
	return text;
}

static bool parse_seconds(const char *text, double *value)
{
	char *unit;

	*value = strtod(text, &unit);
	if (unit == text)
		return false;
	unit += strspn(unit, " ");
	return (!*unit || to_seconds(value, unit)) && isfinite(*value);
}

static double ranged_number(const struct cli_option *option, const char *name, const char *text)
{
	bool seconds = option->type == OPTION_TYPE_SECONDS;
	bool whole = option->type == OPTION_TYPE_INTEGER;
	double high = whole ? MIN(option->high, 9e18) : option->high;
	const char *kind = whole ? "a whole number" : "a number";
	double value;

	if (!(seconds ? parse_seconds : parse_number)(text, &value) ||
	    (whole && value != floor(value)))
		cli_usage_error("--%s: found \"%s\", expected %s", name, text,
				seconds ? "a time such as 2s, 5ms or 100us" : kind);
	if (value < option->low || value > high)
		cli_usage_error("--%s: found %s, expected %.15g to %.15g%s", name, text,
				option->low, high, seconds ? " seconds" : "");
	return value;
}

static struct numbers number_list(const char *name, const char *text)
{
	struct numbers numbers = { keep(NEW(double, strlen(text) + 1)), 0 };
	char *rest = keep(xstrdup(text));

	while (rest) {
		const char *item = strsep(&rest, ",");

		if (!parse_number(item, &numbers.value[numbers.count++]))
			cli_usage_error("--%s: found \"%s\" in \"%s\", expected a finite number",
					name, item, text);
	}
	return numbers;
}

static int choice(const struct cli_option *option, const char *name, const char *text)
{
	for (int i = 0; option->choices[i]; i++) {
		if (!strcasecmp(text, option->choices[i]))
			return i;
	}
	cli_usage_error("--%s: found \"%s\", expected %s", name, text,
			list_choices(option->choices));
}

static void store(const struct cli_option *option, const char *name, const char *text)
{
	switch (option->type) {
	case OPTION_TYPE_FLAG:
		*(bool *)option->variable = true;
		break;
	case OPTION_TYPE_STRING:
		*(const char **)option->variable = text;
		break;
	case OPTION_TYPE_STRINGS:
		add_string(option->variable, text);
		break;
	case OPTION_TYPE_NUMBER:
	case OPTION_TYPE_SECONDS:
		*(double *)option->variable = ranged_number(option, name, text);
		break;
	case OPTION_TYPE_NUMBERS:
		*(struct numbers *)option->variable = number_list(name, text);
		break;
	case OPTION_TYPE_INTEGER:
		*(long *)option->variable = (long)ranged_number(option, name, text);
		break;
	case OPTION_TYPE_CHOICE:
		*(int *)option->variable = choice(option, name, text);
		break;
	}
}

static error_t parse_one(int key, char *text, struct argp_state *state)
{
	struct parser *parser = state->input;

	if (key == ARGP_KEY_ARGS) {
		parser->words.value = (const char **)state->argv + state->next;
		parser->words.count = state->argc - state->next;
		return 0;
	}
	for (int i = 0; parser->table[i].name; i++) {
		if (parser->table[i].key == key) {
			store(&parser->options[i], parser->table[i].name, text);
			return 0;
		}
	}
	return ARGP_ERR_UNKNOWN;
}

static struct argp_option describe(const struct cli_option *option, int index)
{
	const char *comma = strchrnul(option->name, ',');
	struct argp_option entry = {
		.name = keep(xasprintf("%.*s", (int)(comma - option->name), option->name)),
		.key = *comma ? comma[1] : FIRST_LONG_KEY + index,
		.arg = option->argument,
		.doc = option->help,
	};

	if (option->choices)
		entry.doc = keep(
			xasprintf("%s; NAME is %s", option->help, list_choices(option->choices)));
	return entry;
}

static void check_words(const char *usage, const struct strings *words)
{
	char *rest = keep(xstrdup(usage));
	int most = 0;

	for (const char *word; (word = strsep(&rest, " ")) && *word; most++) {
		if (*word != '[' && most >= words->count)
			cli_usage_error("expected %s", word);
	}
	if (words->count > most && !strstr(usage, "..."))
		cli_usage_error("unexpected argument \"%s\"", words->value[most]);
}

struct strings cli_parse(int argc, char **argv, const char *usage, const struct cli_option *options)
{
	struct parser parser = { .options = options, .words.value = (const char **)argv + argc };
	struct argp argp = {
		.parser = parse_one,
		.args_doc = *usage ? usage : NULL,
		.doc = cli_command->summary,
	};
	int count = 0;

	while (options[count].name)
		count++;
	parser.table = keep(NEW(struct argp_option, count + 1));
	for (int i = 0; i < count; i++)
		parser.table[i] = describe(&options[i], i);
	argp.options = parser.table;

	argv[0] = keep(xasprintf("hrpinnctl %s", cli_command->name));
	argp_err_exit_status = EXIT_USAGE;
	argp_parse(&argp, argc, argv, 0, NULL, &parser);
	check_words(usage, &parser.words);
	return parser.words;
}

char *cli_signal_name(char *text)
{
	char *end = text;

	for (const char *c = text; *c; c++) {
		if (*c == '[')
			*end++ = '_';
		else if (*c != ']' && *c != ' ')
			*end++ = *c;
	}
	*end = 0;
	return text;
}
