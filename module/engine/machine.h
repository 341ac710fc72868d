/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Inside a machine. Binding turns ops into instructions: a kernel that was compiled
 * for their shape, and its operands as pointers. Binding is integer code; the kernels
 * are in kernels/ and alone use the floating-point unit.
 */
#ifndef HRPINN_ENGINE_MACHINE_H
#define HRPINN_ENGINE_MACHINE_H

#include "network_insn.h"
#include "op.h"
#include "values/native.h"

#define GROUP 4 /* the most independent ops that share an instruction */
#define FEW_COMMITTED 16

struct insn {
	loop_fn *run;
	float *y;
	union {
		struct {
			const float *x[OP_SUM_TERMS];
			union word value[4];
		} scalar;
		struct {
			double *state[2];
			const double *value; /* the signal's limits, or the op's weight */
		} precise;
		struct dense_operands dense;
		struct curves_operands curves;
		struct cubics_operands cubics;
		struct plane_operands plane;
		struct {
			const float *x;
			float *one_x, *one_y; /* in the registers of a single trajectory */
			const struct insn *landing; /* after the op's own instructions */
			__u32 inputs, outputs;
		} each;
		struct {
			double *state;
			const double *weight;
			const float *first; /* the first of the registers listed */
			__u32 states, inputs;
			__u32 tiny_exponent; /* biased; a state below it becomes 0 */
		} advance;
		struct {
			const double *from;
			double *to;
			__u32 count;
			__u32 mirrors; /* the first states, as far as some op reads their floats */
		} commit;
		struct {
			double *to;
			const double *x[2];
			double *array; /* or a delay line */
			const __u64 *age;
			size_t count;
		} lookup;
		__s64 *misses_left;
	};
};

/*
 * An instruction for a group of ops is its kernel and then a list of these, which may run on
 * over the room of further instructions.
 */
union operand {
	const double *x;
	double *y;
	const float *float_x;
	float *float_y;
	double weight;
	__u64 bits;
};

#define OPERAND_SLOTS(operands)                                                               \
	((sizeof(loop_fn *) + (operands) * sizeof(union operand) + sizeof(struct insn) - 1) / \
	 sizeof(struct insn))

static inline union operand *insn_operands(const struct insn *insn)
{
	return (union operand *)((const char *)insn + sizeof(insn->run));
}

/*
 * Takes @steps steps, each with a row unless @row is NULL, and gives how many are
 * left. It stops before one that has no patch, or a tiny or infinite result, or that
 * starts outside @box, unless that is NULL.
 */
typedef size_t fused_fn(const struct hrpinn_machine *machine, void *row, bool doubles,
			const double *box, size_t steps);

/**
 * struct hrpinn_machine - followed in memory by its registers, delay lines, picks and instructions
 * @program: the verified image
 * @entry: the first instruction of each
 * @reg: the file of floats
 * @state: the file of doubles, which the states begin
 * @input: the inputs in that file
 * @fused: for a step that is only a table over two states and their advance; else NULL
 * @fused_weight: the data of that advance
 * @box: low and high for each of those states, if the range is just that; else NULL
 * @misses_left: how often a step or its outputs may still find no patch. One time more
 *	makes it negative and is a fault, which the job that set it takes back.
 * @most_misses: of one step and its outputs
 * @lanes: trajectories that it takes side by side
 * @atomic: a step changes the states in one op, and there is nothing else to change and no
 *	output, so a fault needs no undoing
 * @zeros: the carry of a first group
 * @age: steps since the trajectory began; not kept if @atomic
 * @history: the delay lines
 * @native: the code that runs in place of the instructions, or NULL
 * @native_insn: stands for each entry then
 * @box_room: where @box lies
 * @undo: room for the hidden values, in case the outputs fault after a step
 */
struct hrpinn_machine {
	const struct hrpinn_header *program;
	const struct insn *entry[HRPINN_ENTRIES];
	float *reg;
	double *state, *input;
	fused_fn *fused;
	const double *fused_weight;
	const double *box;
	__s64 misses_left;
	__u32 most_misses;
	__u16 lanes;
	bool atomic;
	union word zeros[NARROW_PIECES];
	__u64 age;
	double *history;
	const struct native_code *native;
	struct native_insn native_insn[HRPINN_ENTRIES];
	double *undo;
	__u64 box_room[4];
};

extern fused_fn *const hrpinn_fused_kernels[2]; /* regions, or patches */

/* Tables of kernels are indexed by a count less one, unless they say otherwise. */
struct scalar_loops {
	loop_fn *by_code[HRPINN_OP_PHASE + 1]; /* from MUL on */
	loop_fn *sum[OP_SUM_TERMS + 1]; /* by terms */
	loop_fn *product; /* of two registers as they are */
};

struct double_kernels {
	loop_fn *by_code[HRPINN_OPCODES][GROUP]; /* NULL for a group that is too large */
	loop_fn *terms[2][HRPINN_MAX_TERMS][GROUP]; /* by whether some term has a factor */
};

struct state_loops {
	loop_fn *few[2][FEW_STATES]; /* by whether the op lists one register */
	loop_fn *many, *clamp, *wrap;
	loop_fn *commit_few[FEW_COMMITTED], *commit_many;
};

/*
 * The loops of a machine that takes @lanes trajectories side by side. Each of its
 * states and registers is then that many numbers in a row, and @each runs the
 * ops of a network for one trajectory after another. A @patchless one finds no patch.
 */
struct machine_kind {
	size_t lanes;
	bool patchless;
	const struct scalar_loops *scalar;
	const struct double_kernels *doubles;
	const struct state_loops *state;
	loop_fn *each, *pause, *done, *fault;
};

extern const struct machine_kind hrpinn_kind;

size_t hrpinn_bind_size(const struct hrpinn_header *program, const struct machine_kind *kind);
struct hrpinn_machine *hrpinn_bind(void *memory, const struct hrpinn_header *program,
				   const struct machine_kind *kind);

#endif /* HRPINN_ENGINE_MACHINE_H */
