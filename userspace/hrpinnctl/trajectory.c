// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "hrpinnctl/trajectory.h"

#define CHUNK_FLOATS 32768
#define CHUNK_CYCLES 20000000 /* so that Ctrl-C is seen promptly in-process too */
#define REFERENCE_CHUNK 64
#define TIME_DIGITS 15

static size_t row_width(const struct runner *runner)
{
	return runner->info.states + runner->info.outputs;
}

void trajectory_start(struct trajectory *trajectory, struct runner *runner,
		      const struct scenario *scenario, uint64_t steps, uint64_t every,
		      uint32_t flags)
{
	uint64_t chunk = runner->handle ? CHUNK_CYCLES / (runner->info.cost + 1) : REFERENCE_CHUNK;
	uint64_t rows = CHUNK_FLOATS / MAX(row_width(runner), 1);

	*trajectory = (struct trajectory){
		.runner = runner,
		.scenario = scenario,
		.steps = steps,
		.every = every,
		.flags = flags,
		.chunk = every && every < chunk ? MIN(chunk, rows * every) : chunk,
		.rows = NEW(float, (rows + 1) * row_width(runner)),
	};
	memcpy(trajectory->state, scenario->state, sizeof(trajectory->state));
}

void trajectory_release(struct trajectory *trajectory)
{
	free(trajectory->rows);
}

/* Each call counts steps between rows afresh, so a chunk starts at a row or ends at the next. */
static void plan_chunk(const struct trajectory *trajectory, struct hrpinn_rollout *rollout)
{
	uint64_t done = trajectory->total.steps, every = trajectory->every, to_row;

	rollout->steps = MIN(trajectory->chunk, trajectory->steps - done);
	if (!every)
		return;
	to_row = every - done % every;
	if (rollout->steps < to_row)
		return;
	rollout->every = to_row;
	rollout->steps = to_row == every ? rollout->steps - rollout->steps % every : to_row;
}

static void accumulate(struct hrpinn_result *total, const struct hrpinn_result *part)
{
	if (!total->start_ns)
		total->start_ns = part->start_ns;
	total->end_ns = part->end_ns;
	total->steps += part->steps;
	total->rows += part->rows;
	total->sections += part->sections;
	total->busy_ns += part->busy_ns;
	total->max_section_ns = MAX(total->max_section_ns, part->max_section_ns);
	total->cycles += part->cycles;
	total->instructions += part->instructions;
	total->counted |= part->counted;
	total->out_of_range |= part->out_of_range;
}

bool trajectory_next(struct trajectory *trajectory)
{
	const struct scenario *scenario = trajectory->scenario;
	struct hrpinn_result *total = &trajectory->total, result = {};
	uint64_t row = MIN(total->steps, scenario->rows - 1);
	bool first = trajectory->flags & HRPINN_FIRST_ROW;
	struct runner *runner = trajectory->runner;
	struct hrpinn_rollout rollout = {
		.state = trajectory->state,
		.inputs = scenario->inputs + row * runner->info.inputs,
		.input_rows = scenario->rows - row,
		.rows = trajectory->rows,
		.flags = trajectory->flags,
	};
	int ret;

	if (trajectory->error || (total->steps == trajectory->steps && !first))
		return false;
	plan_chunk(trajectory, &rollout);
	rollout.input_rows = MIN(rollout.input_rows, rollout.steps + 1);
	ret = cli_interrupted() ? -EINTR : runner_rollout(runner, &rollout, &result);
	accumulate(total, &result);
	trajectory->count = result.rows;
	if (result.rows)
		trajectory->flags &= ~HRPINN_FIRST_ROW;

	if (ret == -ERANGE && first && !result.rows)
		ret = fail(ERANGE, "%s: an output is not finite at the start", runner->source);
	else if (ret == -ERANGE)
		ret = fail(ERANGE,
			   "%s: blew up at step %" PRIu64
			   " (t = %.12g s): a state or output is no longer finite",
			   runner->source, total->steps + 1,
			   scenario->start + (double)(total->steps + 1) * runner->info.step);
	else if (ret == -EINTR && cli_interrupted())
		ret = fail(EINTR, "interrupted after %" PRIu64 " steps", total->steps);
	else if (ret == -EINTR)
		ret = 0; /* stopped and continued, as by Ctrl-Z */
	trajectory->error = ret;
	return true;
}

void csv_print_header(FILE *stream, const struct runner *runner)
{
	const struct hrpinn_info *info = &runner->info;

	if (info->states)
		putc('t', stream);
	for (size_t i = 0; i < row_width(runner); i++) {
		if (i || info->states)
			putc(',', stream);
		table_write_text(stream,
				 runner->signal[i < info->states ? i : i + info->inputs].name);
	}
}

static double power_of_ten(int exponent)
{
	static const double powers[] = { 1e0,  1e1,  1e2,  1e3,	 1e4,  1e5,  1e6,  1e7,
					 1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
					 1e16, 1e17, 1e18, 1e19, 1e20, 1e21 };

	return powers[exponent];
}

static int decimals_of(double value)
{
	int decimals = 0;

	for (; decimals < 21; decimals++) {
		double scaled = fabs(value) * power_of_ten(decimals);

		if (fabs(scaled - rint(scaled)) <= scaled / power_of_ten(TIME_DIGITS - 1))
			break;
	}
	return decimals;
}

struct timeline timeline_of(double start, double step)
{
	return (struct timeline){ start, step, MAX(decimals_of(start), decimals_of(step)) };
}

/* printf() would take longer than all the rest of a row. */
char *timeline_format(const struct timeline *timeline, char *text, uint64_t k)
{
	double time = timeline->start + (double)k * timeline->step, size = fabs(time);
	char buffer[NUMBER_TEXT_SIZE], *end = buffer + sizeof(buffer), *at = end;
	int decimals = timeline->decimals;
	uint64_t digits;

	if (size >= power_of_ten(TIME_DIGITS))
		return text + snprintf(text, NUMBER_TEXT_SIZE, "%.*g", TIME_DIGITS, time);
	while (decimals > 0 && size * power_of_ten(decimals) >= power_of_ten(TIME_DIGITS))
		decimals--;
	digits = llrint(size * power_of_ten(decimals));
	if (time < 0 && digits)
		*text++ = '-';
	for (; decimals && digits % 10 == 0; decimals--)
		digits /= 10;
	do {
		*--at = (char)('0' + digits % 10);
		digits /= 10;
		if (--decimals == 0)
			*--at = '.';
	} while (digits || decimals >= 0);
	return mempcpy(text, at, end - at);
}

char *csv_format_floats(char *text, const float *values, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		*text++ = ',';
		text = format_float(text, values[i]);
	}
	return text;
}

int trajectory_print(const struct trajectory *trajectory, FILE *stream)
{
	const struct runner *runner = trajectory->runner;
	struct timeline timeline = timeline_of(trajectory->scenario->start, runner->info.step);
	size_t width = row_width(runner);
	char *text __autofree =
		xreallocarray(NULL, trajectory->count * (width + 1) + 1, NUMBER_TEXT_SIZE);
	uint64_t index = trajectory->total.rows - trajectory->count;
	const float *row = trajectory->rows;
	char *end = text;

	for (size_t i = 0; i < trajectory->count; i++, row += width) {
		if (runner->info.states) {
			end = timeline_format(&timeline, end, (index + i) * trajectory->every);
			end = csv_format_floats(end, row, width);
		} else {
			end = csv_format_floats(format_float(end, row[0]), row + 1, width - 1);
		}
		*end++ = '\n';
	}
	if (fwrite(text, 1, end - text, stream) != (size_t)(end - text) || fflush(stream))
		return fail(errno, "cannot write the rows: %m");
	return 0;
}
