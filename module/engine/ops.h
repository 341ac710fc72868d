/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The table of ops, which the verifier, the binder, the compiler, the disassembler and the C
 * generator all read. uapi/hrpinn_program.h says what each op means, and values/ computes it.
 * An op without a row, or a row without a cost or a check, does not compile.
 *
 *	SIMPLE(code, name, reads, writes, inputs, outputs, values, cycles)
 *	SHAPED(code, name, reads, writes, (inputs), (outputs), (count), values, has data)
 *
 * @reads and @writes are from enum op_reads and enum op_writes, and pairs are the least and the
 * most. @values is how many of the op's value[] are in use. A shaped op has the functions
 * hrpinn_cost_@name() and hrpinn_check_@name(). Cycles are those of the U74 on the slowest path.
 */
#ifndef HRPINN_ENGINE_OPS_H
#define HRPINN_ENGINE_OPS_H

#define OP_WIDE HRPINN_MAX_WIDTH
#define OP_CARRIED (HRPINN_MAX_STATES + HRPINN_MAX_HIDDEN)

/* clang-format off */
#define HRPINN_OP_TABLE(SIMPLE, SHAPED) \
	SHAPED(SUM,		sum,		FLOATS,	FLOATS,	 (0, 3), (1, 1), (0, 0), 4, false) \
	SIMPLE(MUL,		mul,		FLOATS,	FLOATS,	 2, 1, 4, 22) \
	SIMPLE(DIV,		div,		FLOATS,	FLOATS,	 2, 1, 4, 44) \
	SIMPLE(MIN,		min,		FLOATS,	FLOATS,	 2, 1, 4, 36) \
	SIMPLE(MAX,		max,		FLOATS,	FLOATS,	 2, 1, 4, 36) \
	SIMPLE(SQRT,		sqrt,		FLOATS,	FLOATS,	 1, 1, 2, 42) \
	SIMPLE(ABS,		abs,		FLOATS,	FLOATS,	 1, 1, 2, 18) \
	SIMPLE(SIGN,		sign,		FLOATS,	FLOATS,	 1, 1, 2, 34) \
	SIMPLE(SIN,		sin,		FLOATS,	FLOATS,	 1, 1, 2, 110) \
	SIMPLE(COS,		cos,		FLOATS,	FLOATS,	 1, 1, 2, 120) \
	SIMPLE(TANH,		tanh,		FLOATS,	FLOATS,	 1, 1, 2, 140) \
	SIMPLE(EXP,		exp,		FLOATS,	FLOATS,	 1, 1, 2, 110) \
	SIMPLE(LOG,		log,		FLOATS,	FLOATS,	 1, 1, 2, 140) \
	SIMPLE(CHECK,		check,		FLOATS,	FLOATS,	 1, 1, 2, 26) \
	SIMPLE(DIFFERENCE,	difference,	STATES,	FLOATS,	 2, 1, 0, 20) \
	SHAPED(PHASE,		phase,		STATES,	FLOATS,	 (1, 1), (1, 1), (0, 0), 2, false) \
	SHAPED(DOT,		dot,		VECTOR,	FLOATS,	 (1, OP_WIDE), (1, 2), (0, 0), 2, true) \
	SHAPED(DENSE,		dense,		VECTOR,	VECTORS, (1, OP_WIDE), (1, OP_WIDE), (0, 0), 0, true) \
	SHAPED(PIECES,		pieces,		VECTOR,	VECTORS, (1, OP_WIDE), (1, OP_WIDE), (1, HRPINN_MAX_BUCKETS), 0, true) \
	SHAPED(MAP,		map,		VECTOR,	FLOATS,	 (1, OP_WIDE), (1, OP_WIDE), (1, HRPINN_MAX_BUCKETS), 0, true) \
	SHAPED(REGIONS,		regions,	VECTOR,	FLOATS,	 (2, 2), (1, OP_WIDE), (1, HRPINN_MAX_CELLS), 4, true) \
	SHAPED(PATCHES,		patches,	VECTOR,	OR_SKIPS, (2, 2), (1, OP_WIDE), (1, HRPINN_MAX_CELLS), 4, true) \
	SHAPED(ADVANCE,		advance,	LIST,	STATES,	 (0, OP_WIDE), (0, 0), (0, 0), 0, true) \
	SHAPED(LIMIT,		limit,		STATES,	STATES,	 (1, 1), (0, 0), (0, 0), 0, false) \
	SHAPED(TERMS,		terms,		TERMS,	DOUBLES, (1, 1), (1, 1), (1, HRPINN_MAX_TERMS), 0, true) \
	SIMPLE(QUOTIENT,	quotient,	DOUBLES, DOUBLES, 2, 1, 0, 84) \
	SIMPLE(ROOT,		root,		DOUBLES, DOUBLES, 1, 1, 0, 76) \
	SIMPLE(INVERSE_ROOT,	inverse_root,	DOUBLES, DOUBLES, 1, 1, 0, 260) \
	SIMPLE(MAGNITUDE,	magnitude,	DOUBLES, DOUBLES, 1, 1, 0, 22) \
	SIMPLE(SIGNUM,		signum,		DOUBLES, DOUBLES, 1, 1, 0, 40) \
	SIMPLE(FLOOR,		floor,		DOUBLES, DOUBLES, 1, 1, 0, 64) \
	SIMPLE(MISSING,		missing,	DOUBLES, DOUBLES, 1, 1, 0, 34) \
	SIMPLE(SINCOS,		sincos,		DOUBLES, DOUBLES, 1, 2, 0, 380) \
	SIMPLE(HYPERBOLIC,	hyperbolic,	DOUBLES, DOUBLES, 1, 1, 0, 360) \
	SIMPLE(EXPONENTIAL,	exponential,	DOUBLES, DOUBLES, 1, 1, 0, 280) \
	SIMPLE(LOGARITHM,	logarithm,	DOUBLES, DOUBLES, 1, 1, 0, 380) \
	SIMPLE(POWER,		power,		DOUBLES, DOUBLES, 2, 1, 0, 520) \
	SIMPLE(ATAN2,		atan2,		DOUBLES, DOUBLES, 2, 1, 0, 290) \
	SIMPLE(LESSER,		lesser,		DOUBLES, DOUBLES, 2, 1, 0, 40) \
	SIMPLE(GREATER,		greater,	DOUBLES, DOUBLES, 2, 1, 0, 40) \
	SIMPLE(LESS,		less,		DOUBLES, DOUBLES, 2, 1, 0, 40) \
	SIMPLE(SELECT,		select,		DOUBLES, DOUBLES, 3, 1, 0, 40) \
	SIMPLE(OUTSIDE,		outside,	DOUBLES, DOUBLES, 3, 1, 0, 36) \
	SIMPLE(BOUND,		bound,		DOUBLES, DOUBLES, 3, 1, 0, 60) \
	SIMPLE(WRAP,		wrap,		DOUBLES, DOUBLES, 3, 1, 0, 180) \
	SIMPLE(PIVOT,		pivot,		DOUBLES, DOUBLES, 3, 1, 0, 84) \
	SHAPED(INTERVAL,	interval,	DOUBLES, DOUBLES, (1, 1), (1, 1), (2, HRPINN_MAX_ELEMENTS), 0, true) \
	SHAPED(ELEMENT,		element,	DOUBLES, DOUBLES, (1, 1), (1, 1), (1, HRPINN_MAX_ELEMENTS), 0, true) \
	SHAPED(PAST,		past,		DOUBLES, DOUBLES, (2, 2), (1, 1), (1, HRPINN_MAX_HISTORY), 1, false) \
	SHAPED(PUSH,		push,		DOUBLES, STATES,  (1, 1), (0, 0), (1, HRPINN_MAX_HISTORY), 1, false) \
	SIMPLE(NARROW,		narrow,		DOUBLES, FLOATS,  1, 1, 0, 30) \
	SIMPLE(WIDEN,		widen,		FLOATS,	DOUBLES, 1, 1, 0, 20) \
	SHAPED(COMMIT,		commit,		BLOCK,	STATES,	 (1, OP_CARRIED), (0, 0), (0, 0), 0, false) \
	SHAPED(CLAMP,		clamp,		VECTOR,	FLOATS,	 (1, OP_WIDE), (1, OP_WIDE), (0, 0), 0, true) \
	SHAPED(UNIFORM,		uniform,	VECTOR,	FLOATS,	 (1, OP_WIDE), (1, OP_WIDE), (2, HRPINN_MAX_UNIFORM), 2, true) \
	SHAPED(HYPERPATCHES,	hyperpatches,	VECTOR,	OR_SKIPS, (3, 4), (1, OP_WIDE), (0, 0), 0, true)
/* clang-format on */

#endif /* HRPINN_ENGINE_OPS_H */
