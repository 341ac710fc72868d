// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <jansson.h>
#include <sched.h>

#include "trace/perfetto.h"

struct slice {
	struct interrupt span; /* of a section, only the start and the length */
	uint32_t program; /* 0 for an interrupt */
	uint32_t cpu, steps, pid;
};

void perfetto_add(struct perfetto *perfetto, const struct traced_section *section)
{
	const struct section_event *event = &section->event;

	if (perfetto->sections == PERFETTO_MAX_SECTIONS) {
		perfetto->omitted++;
		return;
	}
	perfetto->sections++;
	*APPEND(perfetto->slice, perfetto->slices) = (struct slice){
		.span = { .start_ns = event->start_ns, .ns = event->end_ns - event->start_ns },
		.program = event->event.program,
		.cpu = event->cpu,
		.steps = event->steps,
		.pid = event->pid,
	};
	for (int i = 0; i < section->interrupts; i++)
		*APPEND(perfetto->slice, perfetto->slices) =
			(struct slice){ .span = section->interrupt[i], .cpu = event->cpu };
}

/* The format counts microseconds, and takes thread 0 for the idle task. */
static void print_slice(FILE *stream, const struct slice *slice, struct tracer *tracer)
{
	const struct interrupt *span = &slice->span;

	fprintf(stream,
		",\n{\"ph\":\"X\",\"pid\":1,\"tid\":%u,\"ts\":%llu.%03llu,\"dur\":%llu.%03llu,",
		slice->cpu + 1, span->start_ns / 1000, span->start_ns % 1000, span->ns / 1000,
		span->ns % 1000);
	if (slice->program) {
		/* The kernel allows no character in this name that JSON would escape. */
		char *name __autofree = tracer_program_name(tracer, slice->program);

		fprintf(stream,
			"\"cat\":\"section\",\"name\":\"%s\",\"args\":{\"steps\":%u,\"pid\":%u}}",
			name, slice->steps, slice->pid);
	} else {
		json_t *name = json_string(tracer_interrupt_name(tracer, span)) ?:
										  json_string("irq");

		fputs("\"cat\":\"interrupt\",\"name\":", stream);
		json_dumpf(name, stream, JSON_ENCODE_ANY);
		putc('}', stream);
		json_decref(name);
	}
}

int perfetto_write(const struct perfetto *perfetto, struct tracer *tracer, const char *path)
{
	char *text __autofree = NULL;
	cpu_set_t named = {};
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return fail(errno, "cannot write %s: %m", path);
	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
	      "{\"ph\":\"M\",\"pid\":1,\"name\":\"process_name\",\"args\":{\"name\":\"hrpinn\"}}",
	      stream);
	for (size_t i = 0; i < perfetto->slices; i++) {
		const struct slice *slice = &perfetto->slice[i];

		if (!CPU_ISSET(slice->cpu, &named))
			fprintf(stream,
				",\n{\"ph\":\"M\",\"pid\":1,\"tid\":%u,\"name\":\"thread_name\",\"args\":{\"name\":\"CPU %u\"}}",
				slice->cpu + 1, slice->cpu);
		CPU_SET(slice->cpu, &named);
		print_slice(stream, slice, tracer);
	}
	fputs("\n]}\n", stream);
	if (ferror(stream) | fclose(stream))
		return fail(ENOMEM, "cannot write %s: %m", path);
	return file_write(path, text, size);
}

void perfetto_release(struct perfetto *perfetto)
{
	free(perfetto->slice);
}
