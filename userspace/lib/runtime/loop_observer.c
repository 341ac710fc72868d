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
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/error.h"
#include "runtime/loop.h"
#include "runtime/loop_lines.h"

struct parser {
	const struct hrpinn *program;
	const struct hrpinn_info *info;
	struct hrpinn_loop_observer observer;
	char *rest; /* of the line */
	unsigned int seen; /* a bit for each keyword */
};

static const char *next_word(struct parser *parser)
{
	return strtok_r(NULL, HRPINN_BLANKS, &parser->rest) ?: "";
}

static int expect(struct parser *parser, const char *expected)
{
	const char *word = next_word(parser);

	if (!strcmp(word, expected))
		return 0;
	return hrpinn_unexpected(word, *expected ? expected : "the end of the line");
}

static int number(struct parser *parser, double low, double *value)
{
	const char *word = next_word(parser);
	char *end;

	*value = strtod(word, &end);
	if (end == word || *end || !isfinite(*value) || *value < low)
		return hrpinn_unexpected(word, low ? "a finite number" : "a number from 0 up");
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
	for (column = 0; column < info->states + info->outputs; column++)
		if (!strcmp(name, hrpinn_measured_name(parser->program, column)))
			break;
	if (column == info->states + info->outputs)
		return hrpinn_unexpected(name, "one of the model's states or outputs");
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

static int read_line(void *context, char *line, unsigned int number __attribute__((unused)))
{
	struct parser *parser = context;
	const char *word = strtok_r(line, HRPINN_BLANKS, &parser->rest);
	unsigned int k;

	for (k = 0; k < KEYWORDS && strcmp(word, keywords[k].word) != 0; k++)
		;
	if (!parser->seen && k)
		return hrpinn_unexpected(word,
					 "hrpinn-observer, as \"hrpinnctl linearize -o\" writes");
	if (k == KEYWORDS)
		return hrpinn_unexpected(word, "step, states, measure, threshold or persistence");
	if ((parser->seen & 1U << k) && keywords[k].read != read_measurement)
		return fail(EINVAL, "%s is given twice", word);
	parser->seen |= 1U << k;
	return keywords[k].read(parser) ?: expect(parser, "");
}

int hrpinn_loop_read_observer(const struct hrpinn *program, const char *path,
			      struct hrpinn_loop_observer *observer)
{
	struct parser parser = { .program = program, .info = hrpinn_info(program) };
	int ret;

	if (parser.info->states > HRPINN_LOOP_MAX_STATES)
		return fail(E2BIG, "an observer with a fixed gain has at most %d states",
			    HRPINN_LOOP_MAX_STATES);
	ret = hrpinn_read_lines(path, "an observer file", read_line, &parser);
	if (ret)
		return ret;
	for (unsigned int k = 0; k < KEYWORDS; k++)
		if (!(parser.seen & 1U << k))
			return fail(EINVAL, "%s: no line starts with %s", path, keywords[k].word);
	*observer = parser.observer;
	return 0;
}
