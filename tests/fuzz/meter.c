// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A meter's log, read with the options that its length picks and searched for a pattern. */
#include <assert.h>
#include <math.h>

#include "support/base.h"
#include "energy/estimate.h"
#include "energy/meter.h"

static void search(const struct trace *trace)
{
	struct window windows[] = {
		{ .kind = WINDOW_IDLE, .name = "", .start = 0, .end = 5 },
		{ .kind = WINDOW_FLAT_OUT, .name = "", .start = 5, .end = 10, .steps = 1 },
		{ .kind = WINDOW_IDLE, .name = "", .start = 10, .end = 15 },
	};
	struct recording recording = { .window = windows, .windows = ARRAY_SIZE(windows) };
	struct alignment alignment;
	struct estimates estimates;

	if (align_find(&alignment, &recording, trace))
		return;
	estimates_init(&estimates, &recording);
	estimates_from_trace(&estimates, &recording, trace, &alignment);
	estimates_release(&estimates);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct meter_options options[] = {
		{},
		{ .volts = 5 },
		{ .period = 1, .column[QUANTITY_POWER] = "2" },
	};
	struct rows *rows = rows_open_stream(fmemopen((void *)data, size, "r"), "log");
	struct trace trace = {};
	struct meter_log log;

	if (!meter_read(&log, rows, &options[size % ARRAY_SIZE(options)], &trace)) {
		assert(log.integral.duration > 0 && isfinite(log.integral.energy));
		search(&trace);
	}
	trace_release(&trace);
	return 0;
}
