// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A recording, and everything that the report does with its own samples. */
#include "support/base.h"
#include "energy/estimate.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	FILE *stream = fmemopen((void *)data, size, "r");
	struct alignment alignment = {};
	struct recording recording;
	struct estimates estimates;
	struct trace trace = {};
	int ret = recording_read(&recording, stream, "recording");

	fclose(stream);
	if (ret)
		return 0;
	recording_trace(&recording, &trace);
	estimates_init(&estimates, &recording);
	if (recording.meter == RECORDING_EXTERNAL)
		align_find(&alignment, &recording, &trace);
	if (recording.meter == RECORDING_HAND)
		estimates_from_readings(&estimates, &recording);
	else
		estimates_from_trace(&estimates, &recording, &trace, &alignment);
	estimates_release(&estimates);
	trace_release(&trace);
	recording_release(&recording);
	return 0;
}
