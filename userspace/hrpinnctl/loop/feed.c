// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "hrpinnctl/loop/feed.h"

#define BLANKS " \t\r"

void loop_feed_samples(struct loop_feed *feed)
{
	const struct scenario *scenario = feed->scenario;
	size_t inputs = hrpinn_runner_info(feed->runner)->inputs;
	size_t width = hrpinn_loop_config(feed->loop)->observer.measurements;

	feed->next = MAX(feed->next, hrpinn_loop_status(feed->loop)->periods + 1);
	for (;; feed->next++) {
		uint64_t row = feed->next - !hrpinn_loop_layout(feed->loop)->delayed;
		bool measured = width && scenario->measured && row < scenario->rows;

		if (hrpinn_loop_write_double_for(
			    feed->loop, feed->next,
			    scenario->inputs + MIN(row, scenario->rows - 1) * inputs,
			    measured ? scenario->measured + row * width : NULL) == -EAGAIN)
			return;
	}
}

static char *trimmed(char *text)
{
	char *rest;

	return strtok_r(text, BLANKS, &rest) && !rest[strspn(rest, BLANKS)] ?
		       text + strspn(text, BLANKS) :
		       "";
}

static int find_input(const struct hrpinn_runner *runner, const char *name)
{
	const struct hrpinn_info *info = hrpinn_runner_info(runner);

	for (unsigned int i = 0; i < info->inputs; i++)
		if (!strcmp(hrpinn_runner_signals(runner)[info->states + i].name, name))
			return (int)i;
	return -1;
}

static int change(struct loop_feed *feed, char *line)
{
	size_t size = hrpinn_runner_info(feed->runner)->inputs * sizeof(double);
	double *inputs __autofree = xmemdup(feed->scenario->inputs, size + sizeof(double));
	const char **names __autofree = NEW(const char *, strlen(line));
	double *values __autofree = NEW(double, strlen(line));
	unsigned int count = 0;
	int ret;

	for (char *item; (item = strsep(&line, ","));) {
		const char *name = cli_signal_name(trimmed(strsep(&item, "=")));
		int input = find_input(feed->runner, name);

		if (!item || !parse_number(trimmed(item), &values[count]) ||
		    isinf((float)values[count]))
			return fail(EINVAL, "expected NAME=NUMBER, with commas between several");
		if (input >= 0 && feed->ported[input])
			return fail(EINVAL, "%s comes from a port", name);
		if (input >= 0)
			inputs[input] = values[count];
		else
			names[count++] = name;
	}
	ret = count ? hrpinn_loop_set(feed->loop, names, values, count) : 0;
	if (ret || !memcmp(feed->scenario->inputs, inputs, size))
		return ret;
	memcpy(feed->scenario->inputs, inputs, size);
	/* The next period may be reading its sample now. */
	feed->next = hrpinn_loop_status(feed->loop)->periods + 2;
	loop_feed_samples(feed);
	return 0;
}

static void take_line(struct loop_feed *feed)
{
	size_t length = feed->length;

	feed->length = 0;
	feed->line[MIN(length, sizeof(feed->line) - 1)] = 0;
	if (length >= sizeof(feed->line))
		cli_note("nothing was changed: a line has at most %zu bytes",
			 sizeof(feed->line) - 1);
	else if (feed->line[strspn(feed->line, BLANKS)] && change(feed, feed->line))
		cli_note("nothing was changed: %s", hrpinn_error());
}

void loop_feed_changes(struct loop_feed *feed)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	char text[256];
	ssize_t size;

	if (!feed->live || poll(&input, 1, 0) <= 0)
		return;
	size = read(STDIN_FILENO, text, sizeof(text));
	for (ssize_t i = 0; i < size; i++) {
		if (text[i] == '\n')
			take_line(feed);
		else if (feed->length++ < sizeof(feed->line))
			feed->line[feed->length - 1] = text[i];
	}
	if (!size) {
		take_line(feed);
		feed->live = false;
	}
}
