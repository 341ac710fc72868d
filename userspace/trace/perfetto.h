/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Sections and their interrupts on a track for each CPU, in the Trace Event format. */
#ifndef HRPINN_PERFETTO_H
#define HRPINN_PERFETTO_H

#include "trace/tracer.h"

#define PERFETTO_MAX_SECTIONS 500000

/* All zeros is an empty one. */
struct perfetto {
	struct slice *slice;
	size_t slices, sections;
	uint64_t omitted; /* sections past the limit */
};

void perfetto_add(struct perfetto *perfetto, const struct traced_section *section);
int perfetto_write(const struct perfetto *perfetto, struct tracer *tracer, const char *path);
void perfetto_release(struct perfetto *perfetto);

#endif /* HRPINN_PERFETTO_H */
