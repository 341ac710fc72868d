// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "hrpinnctl/replay.h"
#include "runtime/handle.h"
#include "module/engine/period.h"

static int read_measurements(struct replay *replay, const struct table *table)
{
	const struct hrpinn_loop_observer *observer = replay->observer;
	int ret = 0;

	replay->measurements = NEW(float, table_rows(table) * observer->measurements);
	for (unsigned int j = 0; j < observer->measurements && !ret; j++) {
		int column = table_find(table,
					measured_signal(replay->runner, observer->column[j])->name);

		ret = column < 0 ? column :
				   scenario_column(table, column, replay->measurements + j,
						   observer->measurements);
	}
	return ret;
}

int replay_read(struct replay *replay, const struct runner *runner,
		const struct hrpinn_loop_observer *observer, const struct scenario_options *options,
		const char *path)
{
	struct table *table;
	int ret;

	*replay = (struct replay){ .runner = runner, .observer = observer };
	if (!path)
		return scenario_read(&replay->scenario, runner, options);
	table = table_load(path);
	if (!table)
		return -EINVAL;
	ret = scenario_from_table(&replay->scenario, runner, options, table);
	ret = ret ?: read_measurements(replay, table);
	table_free(table);
	return ret;
}

void replay_release(struct replay *replay)
{
	scenario_release(&replay->scenario);
	free(replay->measurements);
}

void replay_start_at_first_row(struct replay *replay)
{
	for (unsigned int j = 0; j < replay->observer->measurements; j++) {
		unsigned int column = replay->observer->column[j];
		const struct plant_signal *signal = measured_signal(replay->runner, column);
		double value = replay->measurements[j];

		if (signal->limit == LIMIT_BOUNDS)
			value = fmin(fmax(value, signal->low), signal->high);
		if (column < replay->runner->info.states)
			replay->scenario.state[column] = value;
	}
}

void replay_configure(const struct replay *replay, struct hrpinn_loop_config *config)
{
	memcpy(config->state, replay->scenario.state, sizeof(config->state));
	memcpy(config->inputs, replay->scenario.inputs,
	       MIN(replay->runner->info.inputs, HRPINN_LOOP_MAX_INPUTS) * sizeof(float));
}

static bool is_delayed(const struct replay *replay)
{
	return hrpinn_is_delayed(replay->runner->handle->header);
}

const float *replay_sample(const struct replay *replay, uint64_t period, const float **measurements)
{
	const struct scenario *scenario = &replay->scenario;
	uint64_t row = is_delayed(replay) ? period : period - 1;

	*measurements = NULL;
	if (replay->measurements && row < scenario->rows)
		*measurements = replay->measurements + row * replay->observer->measurements;
	return scenario->inputs + MIN(row, scenario->rows - 1) * replay->runner->info.inputs;
}

float *replay_innovations(const struct replay *replay, size_t *count)
{
	const struct hrpinn *handle = replay->runner->handle;
	const struct hrpinn_info *info = &handle->info;
	size_t width = replay->observer->measurements;
	float *innovations = xcalloc(replay->scenario.rows, width * sizeof(float));
	struct hrpinn_loop_config config = { .observer = *replay->observer };
	struct hrpinn_observer observer = {};
	struct hrpinn_reading reading = { .measured = true };

	replay_configure(replay, &config);
	hrpinn_period_init_observer(&observer, &config);
	*count = 0;
	for (size_t row = is_delayed(replay); row < replay->scenario.rows; row++) {
		memcpy(reading.values, replay->scenario.inputs + row * info->inputs,
		       info->inputs * sizeof(float));
		memcpy(reading.values + info->inputs, replay->measurements + row * width,
		       width * sizeof(float));
		if (hrpinn_observer_step(&observer, handle->header, handle->machine, &reading)) {
			hrpinn_error_set(
				ERANGE,
				"the observer blew up at t = %.12g s; a gain from another point, or more --process-noise, may hold it",
				replay->scenario.start + (double)row * info->step);
			free(innovations);
			return NULL;
		}
		if (observer.flags & HRPINN_ROW_CORRECTED)
			memcpy(innovations + (*count)++ * width,
			       observer.values + info->states + info->outputs,
			       width * sizeof(float));
	}
	return innovations;
}
