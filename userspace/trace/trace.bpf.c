// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Tallies sections and reports the slow ones. Nothing here needs the kernel's BTF: the
 * tracer gives the layout of the module's records, and only the arguments of other tracepoints are read.
 */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "trace/record.h"

/* Zero would hide the event from perf as well. */
#define PASS_ON 1

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct section_record {
	__u32 id, steps;
	__u64 start_ns, end_ns;
	__u32 interrupt;
};

struct interrupted_section {
	struct section_event section;
	struct interrupt log[TRACE_LOG_LENGTH];
};

struct cpu {
	struct interrupted_section out; /* the log is kept where it is sent from */
	struct interrupt hard, soft; /* under way if start_ns is not 0 */
	__u64 logged, last_end_ns;
};

/*
 * The tracer fills in each CPU's number. On riscv, a kernel whose JIT is built but
 * switched off refuses a program that calls bpf_get_smp_processor_id().
 */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} cpu_numbers SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu);
} cpus SEC(".maps");

/* The kernel never nests these programs on a CPU, so a tally needs no atomics. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, TRACE_MAX_TALLIES);
	__type(key, struct tally_key);
	__type(value, struct tally);
} tallies SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} events SEC(".maps");

const volatile struct record_layout layout;
const volatile __u32 only_program;
const volatile __u64 threshold_ns;
const volatile __u64 wake_bytes;
const volatile bool every_section;

bool enabled;
__u64 dropped, untallied;
struct tally no_tally;

static __always_inline __u32 cpu_number(void)
{
	__u32 zero = 0;
	const __u64 *number = bpf_map_lookup_elem(&cpu_numbers, &zero);

	return number ? *number : 0;
}

static __always_inline struct cpu *this_cpu(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&cpus, &zero);
}

/* A wake-up is itself an interrupt, so the reader is left to poll until the buffer fills. */
static __always_inline void send(void *event, __u64 size)
{
	__u64 used = bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA);
	bool filling = used < wake_bytes && used + BPF_RINGBUF_HDR_SZ + size >= wake_bytes;

	if (bpf_ringbuf_output(&events, event, size,
			       filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&dropped, 1);
}

/* A program's context may be read directly only at offsets that were compiled in. */
static __always_inline __u32 id_at(const void *record, __u32 offset)
{
	__u32 id = 0;

	bpf_probe_read_kernel(&id, sizeof(id), record + offset);
	return id;
}

static __always_inline void read_section(struct section_record *section, const void *record)
{
	__u64 copy[TRACE_MAX_RECORD / 8] = {};
	const void *bytes = copy;

	bpf_probe_read_kernel(copy, layout.section_size, record);
	section->id = *(const __u32 *)(bytes + layout.section_id);
	section->steps = *(const __u32 *)(bytes + layout.steps);
	section->start_ns = *(const __u64 *)(bytes + layout.start_ns);
	section->end_ns = *(const __u64 *)(bytes + layout.end_ns);
	section->interrupt = layout.interrupt ? *(const __u32 *)(bytes + layout.interrupt) : 0;
}

/* The task that an interrupt finds running has nothing to do with it. */
static __always_inline void name_task(char task[TRACE_TASK_SIZE], bool interrupt)
{
	if (interrupt)
		__builtin_memcpy(task, "(interrupt)", sizeof("(interrupt)"));
	else
		bpf_get_current_comm(task, TRACE_TASK_SIZE);
}

static __always_inline struct tally *tally_of(__u32 id, bool interrupt)
{
	struct tally_key key = { id, cpu_number() };
	struct tally *tally;

	if (!enabled || (only_program && key.program != only_program))
		return NULL;
	tally = bpf_map_lookup_elem(&tallies, &key);
	if (tally)
		return tally;
	bpf_map_update_elem(&tallies, &key, &no_tally, BPF_NOEXIST);
	tally = bpf_map_lookup_elem(&tallies, &key);
	if (tally)
		name_task(tally->task, interrupt);
	else
		__sync_fetch_and_add(&untallied, 1);
	return tally;
}

static __always_inline void send_section(const struct section_record *record, bool slow)
{
	struct cpu *cpu = this_cpu();
	struct section_event *section;

	if (!cpu)
		return;
	section = &cpu->out.section;
	*section = (struct section_event){
		.event = { EVENT_SECTION, record->id },
		.start_ns = record->start_ns,
		.end_ns = record->end_ns,
		.steps = record->steps,
		.cpu = cpu_number(),
		.pid = record->interrupt ? 0 : bpf_get_current_pid_tgid(),
		.slow = slow,
	};
	name_task(section->task, record->interrupt);
	if (cpu->last_end_ns > section->start_ns)
		send(&cpu->out, sizeof(cpu->out));
	else
		send(section, sizeof(*section));
}

SEC("tracepoint/hrpinn/hrpinn_section")
int on_section(const void *context)
{
	struct section_record section, *record = &section;
	struct tally *tally;
	__u64 ns, bucket;
	bool slow;

	read_section(record, context);
	tally = tally_of(record->id, record->interrupt);
	ns = record->end_ns - record->start_ns;
	bucket = bucket_of(ns);
	slow = threshold_ns && ns > threshold_ns;
	/* The verifier must see the bound on the very register that indexes. */
	asm volatile("" : "+r"(bucket));
	if (!tally || bucket >= BUCKETS)
		return PASS_ON;
	tally->sections++;
	tally->steps += record->steps;
	tally->busy_ns += ns;
	tally->slow += slow;
	tally->count[bucket]++;
	if (ns > tally->max_ns)
		tally->max_ns = ns;
	if (slow || every_section)
		send_section(record, slow);
	return PASS_ON;
}

SEC("tracepoint/hrpinn/hrpinn_rollout")
int on_rollout(const void *record)
{
	struct tally *tally = tally_of(id_at(record, layout.rollout_id), false);

	if (tally)
		tally->rollouts++;
	return PASS_ON;
}

SEC("tracepoint/hrpinn/hrpinn_fault")
int on_fault(const void *record)
{
	struct tally *tally = tally_of(id_at(record, layout.fault_id), false);

	if (tally)
		tally->faults++;
	return PASS_ON;
}

SEC("tracepoint/hrpinn/hrpinn_keep")
int on_keep(const void *record)
{
	struct keep_event keep = { { EVENT_KEEP, id_at(record, layout.keep_id) } };

	bpf_probe_read_kernel_str(keep.name, sizeof(keep.name), record + layout.keep_name);
	send(&keep, sizeof(keep));
	return PASS_ON;
}

SEC("tracepoint/hrpinn/hrpinn_unload")
int on_unload(const void *record)
{
	struct event unload = { EVENT_UNLOAD, id_at(record, layout.unload_id) };

	send(&unload, sizeof(unload));
	return PASS_ON;
}

static __always_inline int enter(enum interrupt_kind kind, __u32 number)
{
	struct cpu *cpu = this_cpu();

	if (cpu)
		*(kind == INTERRUPT_SOFT ? &cpu->soft : &cpu->hard) = (struct interrupt){
			.start_ns = bpf_ktime_get_ns(), .kind = kind, .number = number
		};
	return 0;
}

/* Until an interrupt ends, own_ns runs below zero by the time of those inside it. */
static __always_inline int leave(bool soft)
{
	__u64 now = bpf_ktime_get_ns();
	struct cpu *cpu = this_cpu();
	struct interrupt *open, done;

	if (!cpu)
		return 0;
	open = soft ? &cpu->soft : &cpu->hard;
	done = *open;
	open->start_ns = 0;
	if (!done.start_ns)
		return 0;
	done.ns = now - done.start_ns;
	done.own_ns += done.ns;
	if (!soft)
		cpu->soft.own_ns -= done.ns;
	cpu->out.log[cpu->logged++ % TRACE_LOG_LENGTH] = done;
	cpu->last_end_ns = now;
	return 0;
}

/* The tracer attaches these by hand, and only if it needs them. */
SEC("raw_tp")
int on_irq_entry(struct bpf_raw_tracepoint_args *context)
{
	return enter(INTERRUPT_HARD, context->args[0]);
}

/* On x86 these bypass the generic handlers. */
#define VECTOR(name, number)                            \
	SEC("raw_tp")                                   \
	int on_##name##_entry(void *context)            \
	{                                               \
		return enter(INTERRUPT_VECTOR, number); \
	}
TRACE_VECTORS(VECTOR)

SEC("raw_tp")
int on_softirq_entry(struct bpf_raw_tracepoint_args *context)
{
	return enter(INTERRUPT_SOFT, context->args[0]);
}

SEC("raw_tp")
int on_irq_exit(void *context)
{
	return leave(false);
}

SEC("raw_tp")
int on_softirq_exit(void *context)
{
	return leave(true);
}
