// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <poll.h>
#include <string.h>

#include "trace/layout.h"
#include "trace/tracer.h"
#include "support/host/host.h"
#include "runtime/hrpinn.h"
#include "trace.skel.h"

/* Tallies of unloaded programs leave the kernel's table before they can fill it. */
#define UNLOADS_PER_COLLECTION 64

struct known_interrupt {
	uint32_t kind, number;
	char *name;
};

struct tracer {
	struct tracer_options options;
	struct trace_bpf *bpf;
	struct ring_buffer *ring;
	struct bpf_link **link;
	struct traced_program *program;
	struct known_interrupt *known;
	size_t links, programs, knowns;
	size_t quota; /* events left to this poll, which a busy writer could make endless */
	int unloads; /* since the last collection */
};

/* The index of program @id, or where it belongs. */
static size_t place_of(const struct tracer *tracer, uint32_t id)
{
	size_t low = 0, high = tracer->programs;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (tracer->program[middle].id < id)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct traced_program *program_of(struct tracer *tracer, uint32_t id)
{
	size_t i = place_of(tracer, id);

	if (i == tracer->programs || tracer->program[i].id != id) {
		(void)APPEND(tracer->program, tracer->programs);
		memmove(tracer->program + i + 1, tracer->program + i,
			(tracer->programs - 1 - i) * sizeof(*tracer->program));
		tracer->program[i] = (struct traced_program){ .id = id };
	}
	return &tracer->program[i];
}

static void set_name(struct tracer *tracer, uint32_t id, const char *name)
{
	snprintf(program_of(tracer, id)->name, HRPINN_NAME_SIZE, "%s", name);
}

char *tracer_program_name(const struct tracer *tracer, uint32_t id)
{
	size_t i = place_of(tracer, id);

	if (i < tracer->programs && tracer->program[i].id == id && tracer->program[i].name[0])
		return xstrdup(tracer->program[i].name);
	return xasprintf("#%u", id);
}

static char *name_interrupt(uint32_t kind, uint32_t number)
{
#define VECTOR_NAME(name, number) #name,
	static const char *const vectors[] = { TRACE_VECTORS(VECTOR_NAME) };
	static const char *const softirqs[] = { "HI",	    "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
						"IRQ_POLL", "TASKLET", "SCHED",	 "HRTIMER", "RCU" };
	char actions[64];

	if (kind == INTERRUPT_VECTOR)
		return xstrdup(vectors[number]);
	if (kind == INTERRUPT_SOFT)
		return xasprintf("softirq %s",
				 number < ARRAY_SIZE(softirqs) ? softirqs[number] : "?");
	if (host_read(actions, sizeof(actions), "/sys/kernel/irq/%u/actions", number) && *actions)
		return xstrdup(actions);
	return xasprintf("irq %u", number);
}

const char *tracer_interrupt_name(struct tracer *tracer, const struct interrupt *interrupt)
{
	uint32_t kind = interrupt->kind, number = interrupt->number;

	for (size_t i = 0;; i++) {
		if (i == tracer->knowns)
			*APPEND(tracer->known, tracer->knowns) =
				(struct known_interrupt){ kind, number,
							  name_interrupt(kind, number) };
		if (tracer->known[i].kind == kind && tracer->known[i].number == number)
			return tracer->known[i].name;
	}
}

static int earliest_first(const void *a, const void *b)
{
	const struct interrupt *x = a, *y = b;

	return (x->start_ns > y->start_ns) - (x->start_ns < y->start_ns);
}

static void pass_section(struct tracer *tracer, const struct section_event *event, size_t size)
{
	const struct interrupt *log = (const void *)(event + 1);
	struct traced_section section;

	section.event = *event;
	section.interrupts = 0;
	for (size_t i = 0; i < (size - sizeof(*event)) / sizeof(*log); i++)
		if (log[i].start_ns >= event->start_ns &&
		    log[i].start_ns + log[i].ns <= event->end_ns)
			section.interrupt[section.interrupts++] = log[i];
	qsort(section.interrupt, section.interrupts, sizeof(*log), earliest_first);
	tracer->options.on_section(tracer->options.context, &section);
}

static int on_event(void *context, void *data, size_t size)
{
	const struct event *event = data;
	struct tracer *tracer = context;

	if (event->kind == EVENT_SECTION) {
		pass_section(tracer, data, size);
	} else if (event->kind == EVENT_KEEP) {
		set_name(tracer, event->program, ((const struct keep_event *)data)->name);
	} else {
		program_of(tracer, event->program)->unloaded = true;
		tracer->unloads++;
	}
	return --tracer->quota ? 0 : -EAGAIN;
}

static void add_tally(struct tally *sum, const struct tally *part)
{
	sum->sections += part->sections;
	sum->steps += part->steps;
	sum->busy_ns += part->busy_ns;
	sum->max_ns = MAX(sum->max_ns, part->max_ns);
	sum->rollouts += part->rollouts;
	sum->faults += part->faults;
	sum->slow += part->slow;
	for (int i = 0; i < BUCKETS; i++)
		sum->count[i] += part->count[i];
	memcpy(sum->task, part->task, sizeof(sum->task) - 1);
}

const struct traced_program *tracer_collect(struct tracer *tracer, size_t *count)
{
	int table = bpf_map__fd(tracer->bpf->maps.tallies), keys = 0;
	struct tally_key key[TRACE_MAX_TALLIES];
	struct tally part;

	while (keys < TRACE_MAX_TALLIES &&
	       !bpf_map_get_next_key(table, keys ? &key[keys - 1] : NULL, &key[keys])) {
		struct traced_program *program = program_of(tracer, key[keys++].program);

		free(program->tally);
		program->tally = NEW(struct tally, 1);
	}
	for (int i = 0; i < keys; i++) {
		struct traced_program *program = program_of(tracer, key[i].program);

		if (program->tally && !bpf_map_lookup_elem(table, &key[i], &part))
			add_tally(program->tally, &part);
		if (program->unloaded)
			bpf_map_delete_elem(table, &key[i]);
	}
	tracer->unloads = 0;
	*count = tracer->programs;
	return tracer->program;
}

int tracer_poll(struct tracer *tracer, int timeout_ms)
{
	struct pollfd woken = { ring_buffer__epoll_fd(tracer->ring), POLLIN, 0 };
	size_t count;
	int ret;

	poll(&woken, 1, timeout_ms);
	tracer->quota = tracer->options.buffer_size / (BPF_RINGBUF_HDR_SZ + sizeof(struct event));
	ret = ring_buffer__consume(tracer->ring);
	if (ret < 0 && tracer->quota)
		return fail(-ret, "cannot read the events: %m");
	if (tracer->unloads >= UNLOADS_PER_COLLECTION)
		tracer_collect(tracer, &count);
	return 0;
}

/* Detaching waits for the programs that are running, so the counts are final after it. */
int tracer_stop(struct tracer *tracer)
{
	tracer->bpf->bss->enabled = false;
	trace_bpf__detach(tracer->bpf);
	return tracer_poll(tracer, 0);
}

struct tracer_losses tracer_losses(const struct tracer *tracer)
{
	struct tracer_losses losses = { tracer->bpf->bss->dropped, tracer->bpf->bss->untallied, 0 };
	struct bpf_program *program;

	bpf_object__for_each_program(program, tracer->bpf->obj) {
		struct bpf_prog_info info = {};
		uint32_t size = sizeof(info);

		if (!bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
			losses.missed += info.recursion_misses;
	}
	return losses;
}

static int attach(struct tracer *tracer, const struct bpf_program *program, const char *tracepoint)
{
	struct bpf_link *link = bpf_program__attach_raw_tracepoint(program, tracepoint);

	if (!link)
		return fail(errno, "cannot attach to the tracepoint %s: %m", tracepoint);
	*APPEND(tracer->link, tracer->links) = link;
	return 0;
}

/* The exit comes first, so that no interrupt is seen to begin and never end. */
static int attach_pair(struct tracer *tracer, const char *name, const struct bpf_program *entry,
		       const struct bpf_program *leave)
{
	char *entry_name __autofree = xasprintf("%s_entry", name);
	char *exit_name __autofree = xasprintf("%s_exit", name);

	return attach(tracer, leave, exit_name) ?: attach(tracer, entry, entry_name);
}

static int attach_interrupts(struct tracer *tracer)
{
#define VECTOR_PAIR(name, number) { #name, bpf->progs.on_##name##_entry, bpf->progs.on_irq_exit },
	const struct trace_bpf *bpf = tracer->bpf;
	const struct {
		const char *name;
		const struct bpf_program *entry, *leave;
	} pairs[] = { { "irq_handler", bpf->progs.on_irq_entry, bpf->progs.on_irq_exit },
		      { "softirq", bpf->progs.on_softirq_entry, bpf->progs.on_softirq_exit },
#ifdef __x86_64__
		      TRACE_VECTORS(VECTOR_PAIR)
#endif
	};
	int ret = 0;

	for (size_t i = 0; i < ARRAY_SIZE(pairs) && !ret; i++)
		ret = attach_pair(tracer, pairs[i].name, pairs[i].entry, pairs[i].leave);
	return ret;
}

static int refused(int ret, const char *action)
{
	if (ret == -EPERM || ret == -EACCES)
		return fail(-ret, "cannot %s: %m; tracing needs root", action);
	return fail(-ret, "cannot %s: %m (--verbose says more)", action);
}

static int number_cpus(const struct tracer *tracer)
{
	int count = libbpf_num_possible_cpus();
	uint64_t *number __autofree = NEW(uint64_t, MAX(count, 1));
	uint32_t zero = 0;

	if (count < 0)
		return count;
	for (int i = 0; i < count; i++)
		number[i] = i;
	return bpf_map_update_elem(bpf_map__fd(tracer->bpf->maps.cpu_numbers), &zero, number, 0);
}

static int start(struct tracer *tracer)
{
	const struct tracer_options *options = &tracer->options;
	struct hrpinn_info *kept __autofree = NULL;
	struct trace_bpf *bpf = tracer->bpf;
	size_t count;
	int ret;

	ret = record_layout_read(&bpf->rodata->layout);
	if (ret)
		return ret;
	bpf->rodata->only_program = options->program;
	bpf->rodata->threshold_ns = options->threshold_ns;
	bpf->rodata->every_section = options->every_section;
	bpf->rodata->wake_bytes = options->buffer_size / 4;
	ret = bpf_map__set_max_entries(bpf->maps.events, options->buffer_size) ?:
										 trace_bpf__load(bpf);
	ret = ret ?: number_cpus(tracer);
	if (ret)
		return refused(ret, "load the BPF programs");
	tracer->ring = ring_buffer__new(bpf_map__fd(bpf->maps.events), on_event, tracer, NULL);
	if (!tracer->ring)
		return fail(errno, "cannot map the event buffer: %m");
	ret = trace_bpf__attach(bpf);
	if (ret)
		return refused(ret, "attach to the module's tracepoints");
	if (options->threshold_ns || options->every_section)
		ret = attach_interrupts(tracer);

	/* Names given from here on arrive as events. */
	ret = ret ?: hrpinn_list(&kept, &count);
	for (size_t i = 0; !ret && i < count; i++)
		set_name(tracer, kept[i].id, kept[i].name);
	bpf->bss->enabled = true;
	return ret;
}

struct tracer *tracer_open(const struct tracer_options *options)
{
	struct tracer *tracer = NEW(struct tracer, 1);
	int ret;

	tracer->options = *options;
	if (!options->verbose)
		libbpf_set_print(NULL);
	tracer->bpf = trace_bpf__open();
	ret = tracer->bpf ? start(tracer) : fail(errno, "cannot open the BPF programs: %m");
	if (!ret)
		return tracer;
	tracer_close(tracer);
	return NULL;
}

void tracer_close(struct tracer *tracer)
{
	for (size_t i = 0; i < tracer->links; i++)
		bpf_link__destroy(tracer->link[i]);
	for (size_t i = 0; i < tracer->programs; i++)
		free(tracer->program[i].tally);
	for (size_t i = 0; i < tracer->knowns; i++)
		free(tracer->known[i].name);
	ring_buffer__free(tracer->ring);
	trace_bpf__destroy(tracer->bpf);
	free(tracer->link);
	free(tracer->program);
	free(tracer->known);
	free(tracer);
}
