// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Rollouts and batches of any length, taken in chunks of bounded time and memory. */
#include <inttypes.h>
#include <string.h>

#include "model/api/runner.h"

#define CHUNK_VALUES 32768 /* of the rows that a sink receives at once */
#define CHUNK_CYCLES 50000000 /* by the verifier's estimate: 33 ms on the U74 */
#define REFERENCE_CHUNK 16

/* The most steps between two reports of progress. */
static uint64_t chunk_steps(const struct hrpinn_runner *runner)
{
	return runner->handle ? CHUNK_CYCLES / (runner->info.cost + 1) : REFERENCE_CHUNK;
}

struct hrpinn_trajectory run_slice(const struct hrpinn_runner *runner,
				   const struct hrpinn_trajectory *run, uint64_t step,
				   uint64_t steps)
{
	struct hrpinn_trajectory slice = *run;

	slice.steps = steps;
	if (runner->info.inputs) {
		uint64_t row = MIN(step, run->input_rows - 1);

		slice.inputs += row * runner->info.inputs;
		slice.input_rows = MIN(run->input_rows - row, steps + 1);
	}
	return slice;
}

/* Each call counts steps between rows afresh, so a chunk starts at a row or ends at the next. */
static struct hrpinn_trajectory next_chunk(const struct hrpinn_runner *runner,
					   const struct hrpinn_trajectory *run,
					   const struct hrpinn_result *total, uint64_t most)
{
	uint64_t steps = MIN(most, run->steps - total->steps), every = run->every;
	uint64_t to_row = every ? every - total->steps % every : UINT64_MAX;
	struct hrpinn_trajectory chunk;

	if (steps >= to_row)
		steps = to_row == every ? steps - steps % every : to_row;
	chunk = run_slice(runner, run, total->steps, steps);
	chunk.every = steps >= to_row ? to_row : 0;
	if (total->steps)
		chunk.flags |= HRPINN_CONTINUE;
	if (total->out_of_range)
		chunk.flags &= ~HRPINN_CHECK_RANGE;
	if (total->rows)
		chunk.flags &= ~HRPINN_FIRST_ROW;
	return chunk;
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

static int check_run(const struct hrpinn_runner *runner, const struct hrpinn_trajectory *run)
{
	if (runner->info.states && !run->state)
		return fail(EINVAL, "%s needs a state to start from", runner->origin);
	if (runner->info.inputs && (!run->inputs || !run->input_rows))
		return fail(EINVAL, "%s needs at least one row of inputs", runner->origin);
	if ((run->every || run->flags & HRPINN_FIRST_ROW) && !run->rows && !run->sink)
		return fail(EINVAL, "rows were asked for, with nowhere to put them");
	if (!runner->handle && run->flags & HRPINN_MASK_IRQS)
		return fail(EOPNOTSUPP, "only the kernel backend can mask interrupts");
	return 0;
}

/* The backend counts steps from the chunk's start, and knows neither the model's name nor the time. */
static int explain(const struct hrpinn_runner *runner, const struct hrpinn_trajectory *run,
		   const struct hrpinn_result *total, int ret)
{
	if (ret == -ERANGE && run->flags & HRPINN_FIRST_ROW && !total->rows)
		return fail(ERANGE, "%s: an output is not finite at the start", runner->origin);
	if (ret == -ERANGE)
		return fail(ERANGE,
			    "%s: blew up at step %" PRIu64
			    " (t = %.12g s): a state or output is no longer finite",
			    runner->origin, total->steps + 1,
			    run->start + (double)(total->steps + 1) * runner->info.step);
	if (ret == -EDOM)
		return fail(EDOM, "%s: a state or an input of step %" PRIu64 " is not finite",
			    runner->origin, total->steps + 1);
	return ret;
}

static int roll_out(struct hrpinn_runner *runner, const struct hrpinn_trajectory *run,
		    const struct hrpinn_progress *progress, struct hrpinn_result *total)
{
	size_t width = runner_row_width(runner), room = CHUNK_VALUES / MAX(width, 1) + 1;
	double *buffer __autofree = run->sink ? NEW(double, (room + 1) * width) : NULL;
	uint64_t most = chunk_steps(runner);

	if (run->sink && run->every && run->every < most)
		most = MIN(most, room * run->every);
	for (;;) {
		struct hrpinn_trajectory chunk = next_chunk(runner, run, total, most);
		struct hrpinn_result part = {};
		int ret, sunk;

		chunk.rows = buffer ?: run->rows ? run->rows + total->rows * width : NULL;
		ret = backend_rollout(runner, &chunk, &part);
		accumulate(total, &part);
		sunk = run->sink && part.rows ? run->sink(run->context, buffer, part.rows) : 0;
		if (sunk)
			return sunk;
		/* After a signal, as for Ctrl-Z, only @progress knows whether to stop. */
		if (ret && ret != -EINTR)
			return explain(runner, run, total, ret);
		if (!ret && total->steps == run->steps)
			return 0;
		if (progress_report(progress, (double)total->steps / (double)run->steps,
				    "stepping"))
			return fail(EINTR, "interrupted after %" PRIu64 " steps", total->steps);
	}
}

int hrpinn_runner_rollout(struct hrpinn_runner *runner, const struct hrpinn_trajectory *run,
			  const struct hrpinn_progress *progress, struct hrpinn_result *result)
{
	LIBRARY_ENTRY(-ENOMEM);
	struct hrpinn_result unwanted, *total = result ?: &unwanted;

	*total = (struct hrpinn_result){};
	return check_run(runner, run) ?: roll_out(runner, run, progress, total);
}

/* For the reference, and for a trajectory that is longer than a chunk. */
static int roll_out_member(struct hrpinn_runner *runner, const struct hrpinn_trajectory *run,
			   double *final, struct hrpinn_outcome *outcome,
			   const struct hrpinn_progress *progress)
{
	size_t size = runner->info.states * sizeof(double);
	double *state __autofree = xmemdup(run->state, size);
	struct hrpinn_trajectory member = *run;
	struct hrpinn_result result = {};
	int ret;

	member.state = state;
	ret = roll_out(runner, &member, progress, &result);
	if (ret && ret != -ERANGE && ret != -EDOM)
		return ret;
	*outcome = (struct hrpinn_outcome){ result.steps, result.rows, -ret, result.out_of_range };
	if (final)
		memcpy(final, state, size);
	return 0;
}

int hrpinn_runner_batch(struct hrpinn_runner *runner, const struct hrpinn_trajectory *run,
			uint64_t count, double *finals, struct hrpinn_outcome *outcomes,
			const struct hrpinn_progress *progress)
{
	LIBRARY_ENTRY(-ENOMEM);
	uint64_t rows = (run->every ? run->steps / run->every : 0) +
			(run->flags & HRPINN_FIRST_ROW);
	uint64_t group = runner->handle ? chunk_steps(runner) / MAX(run->steps, 1) : 0;
	int ret = check_run(runner, run);

	if (run->sink || !outcomes)
		return fail(EINVAL, "a batch needs room for its outcomes, and takes no sink");
	for (uint64_t done = 0; !ret && done < count;) {
		double *final = finals ? finals + done * runner->info.states : NULL;
		uint64_t size = MIN(group, count - done);
		struct hrpinn_trajectory part = *run;

		if (runner->info.inputs)
			part.inputs += done * run->input_rows * runner->info.inputs;
		if (rows)
			part.rows += done * rows * runner_row_width(runner);
		ret = size ? backend_batch(runner, &part, size, final, outcomes + done) :
			     roll_out_member(runner, &part, final, outcomes + done, progress);
		if (size && ret == -EINTR) /* the group is taken again, unless @progress stops */
			ret = 0;
		else
			done += size ?: 1;
		if (!ret && done < count)
			ret = progress_report(progress, (double)done / (double)count, "stepping");
	}
	return ret;
}
