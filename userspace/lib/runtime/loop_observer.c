// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Observer files: lines of words, where "#" starts a comment.
 *
 *	hrpinn-observer 1
 *	step SECONDS
 *	states NAME...
 *	measure NAME scale NUMBER gain NUMBER...	(one line for each measurement)
 *	threshold NUMBER
 *	persistence COUNT
 */
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/error.h"
#include "runtime/hrpinn_loop.h"

#define MAX_LINE 4096
#define MAX_LINES 1000
#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct parser {
	const struct hrpinn *program;
	const struct hrpinn_info *info;
	struct hrpinn_loop_observer observer;
	locale_t locale;
	char *rest; /* of the line */
	unsigned int seen; /* a bit for each keyword */
};

static const char *next_word(struct parser *parser)
{
	return strtok_r(NULL, BLANKS, &parser->rest) ?: "";
}

static int unexpected(const char *word, const char *expected)
{
	if (!*word)
		return fail(EINVAL, "the line ends; expected %s", expected);
	return fail(EINVAL, "found \"%.64s\"; expected %s", word, expected);
}

static int expect(struct parser *parser, const char *expected)
{
	const char *word = next_word(parser);

	if (!strcmp(word, expected))
		return 0;
	return unexpected(word, *expected ? expected : "the end of the line");
}

static int number(struct parser *parser, double low, double *value)
{
	const char *word = next_word(parser);
	char *end;

	*value = strtod_l(word, &end, parser->locale);
	if (end == word || *end || !isfinite(*value) || *value < low)
		return unexpected(word, low ? "a finite number" : "a number from 0 up");
	return 0;
}

static int read_version(struct parser *parser)
{
	return expect(parser, "1");
}

static int read_step(struct parser *parser)
{
	double step;
	int ret = number(parser, 0, &step);

	if (!ret && fabs(step - parser->info->step) > 1e-9 * step)
		return fail(EINVAL, "the gain is for a step of %g s; the model's is %g s", step,
			    parser->info->step);
	return ret;
}

static int read_states(struct parser *parser)
{
	unsigned int i;
	int ret = 0;

	for (i = 0; i < parser->info->states && !ret; i++)
		ret = expect(parser, hrpinn_signal_name(parser->program, i));
	return ret ? fail_in(ret, "the states are not the model's") : 0;
}

static int read_measurement(struct parser *parser)
{
	const struct hrpinn_info *info = parser->info;
	struct hrpinn_loop_observer *observer = &parser->observer;
	const char *name = next_word(parser);
	unsigned int j = observer->measurements, column, i;
	int ret;

	if (j == HRPINN_LOOP_MAX_MEASUREMENTS)
		return fail(E2BIG, "an observer has at most %u measurements", j);
	for (column = 0; column < info->states + info->outputs; column++) {
		unsigned int signal = column < info->states ? column : column + info->inputs;

		if (!strcmp(name, hrpinn_signal_name(parser->program, signal)))
			break;
	}
	if (column == info->states + info->outputs)
		return unexpected(name, "one of the model's states or outputs");
	observer->column[observer->measurements++] = column;

	ret = expect(parser, "scale") ?: number(parser, 0, &observer->scale[j]);
	ret = ret ?: expect(parser, "gain");
	for (i = 0; i < info->states && !ret; i++)
		ret = number(parser, -INFINITY, &observer->gain[i][j]);
	return ret;
}

static int read_threshold(struct parser *parser)
{
	return number(parser, 0, &parser->observer.threshold);
}

static int read_persistence(struct parser *parser)
{
	double count;
	int ret = number(parser, 0, &count);

	if (ret)
		return ret;
	if (count > UINT32_MAX || count != (uint32_t)count)
		return fail(EINVAL, "found %g; expected a whole number below 2^32", count);
	parser->observer.persistence = (uint32_t)count;
	return 0;
}

/* All are required, so that a file that was cut short is not taken for one without an alarm. */
static const struct {
	const char *word;
	int (*read)(struct parser *parser);
} keywords[] = {
	{ "hrpinn-observer", read_version }, { "step", read_step },
	{ "states", read_states },	     { "measure", read_measurement },
	{ "threshold", read_threshold },     { "persistence", read_persistence },
};

#define KEYWORDS (sizeof(keywords) / sizeof(*keywords))

static int read_line(struct parser *parser, char *line)
{
	const char *word;
	unsigned int k;

	line[strcspn(line, "#")] = '\0';
	word = strtok_r(line, BLANKS, &parser->rest);
	if (!word)
		return 0;
	for (k = 0; k < KEYWORDS && strcmp(word, keywords[k].word) != 0; k++)
		;
	if (!parser->seen && k)
		return unexpected(word, "hrpinn-observer, as \"hrpinnctl linearize -o\" writes");
	if (k == KEYWORDS)
		return unexpected(word, "step, states, measure, threshold or persistence");
	if ((parser->seen & 1U << k) && keywords[k].read != read_measurement)
		return fail(EINVAL, "%s is given twice", word);
	parser->seen |= 1U << k;
	return keywords[k].read(parser) ?: expect(parser, "");
}

static int read_lines(struct parser *parser, FILE *file, const char *path)
{
	char line[MAX_LINE + 2];
	unsigned int count = 0, k;

	while (fgets(line, sizeof(line), file)) {
		size_t mark = strlen(BYTE_ORDER_MARK);
		int ret;

		if (++count > MAX_LINES || strlen(line) > MAX_LINE)
			return fail(E2BIG,
				    "%s:%u: an observer file has at most %d lines of %d bytes",
				    path, count, MAX_LINES, MAX_LINE);
		ret = read_line(parser, line + (strncmp(line, BYTE_ORDER_MARK, mark) ? 0 : mark));
		if (ret)
			return fail_in(ret, "%s:%u", path, count);
	}
	if (ferror(file))
		return fail(errno, "%s: %m", path);
	for (k = 0; k < KEYWORDS; k++)
		if (!(parser->seen & 1U << k))
			return fail(EINVAL, "%s: no line starts with %s", path, keywords[k].word);
	return 0;
}

int hrpinn_loop_read_observer(const struct hrpinn *program, const char *path,
			      struct hrpinn_loop_observer *observer)
{
	struct parser parser = { .program = program, .info = hrpinn_info(program) };
	FILE *file = fopen(path, "re");
	int ret;

	if (!file)
		return fail(errno, "%s: %m", path);
	/* The caller's locale may write decimals with a comma. */
	parser.locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
	ret = parser.locale ? read_lines(&parser, file, path) : fail(errno, "%s: %m", path);
	if (parser.locale)
		freelocale(parser.locale);
	fclose(file);
	if (!ret)
		*observer = parser.observer;
	return ret;
}
