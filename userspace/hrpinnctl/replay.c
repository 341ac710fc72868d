// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "hrpinnctl/replay.h"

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
