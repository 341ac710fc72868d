// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "support/base.h"
#include "support/host/host.h"
#include "trace/layout.h"

/* A format has a line such as "field:u32 steps;<TAB>offset:12;<TAB>size:4;" for each field. */
static int find_field(const char *tracefs, const char *event, const char *name, unsigned int size,
		      __u32 *offset)
{
	char *path __autofree = xasprintf("%s/events/hrpinn/hrpinn_%s/format", tracefs, event);
	char *label __autofree = xasprintf(size > 8 ? " %s[" : " %s;", name);
	char *format __autofree = file_read(path, 1 << 16, NULL), *end;
	const char *at;

	if (!format)
		return -errno;
	at = strstr(format, label);
	at = at ? strstr(at, "offset:") : NULL;
	if (!at)
		return fail(ENOKEY, "%s: found no field %s", path, name);
	*offset = strtoul(at + strlen("offset:"), &end, 10);
	at = strstr(end, "size:");
	if (!at || strtoul(at + strlen("size:"), NULL, 10) != size ||
	    (size <= 8 && (*offset % size || *offset > TRACE_MAX_RECORD - size)))
		return fail(
			EPROTO,
			"%s: field %s is not as expected; install the module and the tools from one release",
			path, name);
	return 0;
}

int record_layout_read(struct record_layout *layout)
{
	const struct {
		const char *event, *name;
		unsigned int size;
		__u32 *offset;
	} fields[] = {
		{ "section", "id", 4, &layout->section_id },
		{ "section", "steps", 4, &layout->steps },
		{ "section", "start_ns", 8, &layout->start_ns },
		{ "section", "end_ns", 8, &layout->end_ns },
		{ "section", "interrupt", 4, &layout->interrupt },
		{ "rollout", "id", 4, &layout->rollout_id },
		{ "fault", "id", 4, &layout->fault_id },
		{ "unload", "id", 4, &layout->unload_id },
		{ "keep", "id", 4, &layout->keep_id },
		{ "keep", "name", HRPINN_NAME_SIZE, &layout->keep_name },
	};
	char *tracefs __autofree = host_tracefs();

	*layout = (struct record_layout){};
	if (!tracefs)
		return fail(errno, "cannot read tracefs: %m");
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		int ret = find_field(tracefs, fields[i].event, fields[i].name, fields[i].size,
				     fields[i].offset);

		if (ret == -ENOKEY && fields[i].offset == &layout->interrupt)
			continue;
		if (ret)
			return ret;
		if (!strcmp(fields[i].event, "section"))
			layout->section_size =
				MAX(layout->section_size, *fields[i].offset + fields[i].size);
	}
	return 0;
}
