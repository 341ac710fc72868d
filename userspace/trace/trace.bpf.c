// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Tallies sections and reports the slow ones. Nothing here needs the kernel's BTF: the
 * module's records have fixed layouts, and only the arguments of other tracepoints are read.
 */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "trace/record.h"

/* Zero would hide the event from perf as well. */
#define PASS_ON 1

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* As module/trace.h lays them out. Every record starts with this one. */
struct record {
	__u64 common;
	__u32 id;
} __attribute__((packed, aligned(4)));

struct keep_record {
	struct record record;
	char name[HRPINN_NAME_SIZE];
};

struct section_record {
	struct record record;
	__u32 steps;
	__u64 start_ns, end_ns;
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

static __always_inline struct tally *tally_of(const struct record *record)
{
	struct tally_key key = { record->id, cpu_number() };
	struct tally *tally;

	if (!enabled || (only_program && key.program != only_program))
		return NULL;
	tally = bpf_map_lookup_elem(&tallies, &key);
	if (tally)
		return tally;
	bpf_map_update_elem(&tallies, &key, &no_tally, BPF_NOEXIST);
	tally = bpf_map_lookup_elem(&tallies, &key);
	if (tally)
		bpf_get_current_comm(tally->task, sizeof(tally->task));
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
		.event = { EVENT_SECTION, record->record.id },
		.start_ns = record->start_ns,
		.end_ns = record->end_ns,
		.steps = record->steps,
		.cpu = cpu_number(),
		.pid = bpf_get_current_pid_tgid(),
		.slow = slow,
	};
	bpf_get_current_comm(section->task, sizeof(section->task));
	if (cpu->last_end_ns > section->start_ns)
		send(&cpu->out, sizeof(cpu->out));
	else
		send(section, sizeof(*section));
}

SEC("tracepoint/hrpinn/hrpinn_section")
int on_section(const struct section_record *record)
{
	struct tally *tally = tally_of(&record->record);
	__u64 ns = record->end_ns - record->start_ns, bucket = bucket_of(ns);
	bool slow = threshold_ns && ns > threshold_ns;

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
int on_rollout(const struct record *record)
{
	struct tally *tally = tally_of(record);

	if (tally)
		tally->rollouts++;
	return PASS_ON;
}

SEC("tracepoint/hrpinn/hrpinn_fault")
int on_fault(const struct record *record)
{
	struct tally *tally = tally_of(record);

	if (tally)
		tally->faults++;
	return PASS_ON;
}

SEC("tracepoint/hrpinn/hrpinn_keep")
int on_keep(const struct keep_record *record)
{
	struct keep_event keep = { { EVENT_KEEP, record->record.id } };

	bpf_probe_read_kernel_str(keep.name, sizeof(keep.name), record->name);
	send(&keep, sizeof(keep));
	return PASS_ON;
}

SEC("tracepoint/hrpinn/hrpinn_unload")
int on_unload(const struct record *record)
{
	struct event unload = { EVENT_UNLOAD, record->id };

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
