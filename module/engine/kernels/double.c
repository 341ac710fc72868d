// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The ops on doubles, in groups of independent ones. bind_double.c lays out their operands. */
#include "../values/real.h"
#include "kernel.h"

#define for_each_in_group(k, lane, count) \
	for_each_unrolled(k, count)       \
		for_each_lane(lane)

INLINE const struct insn *proceed_past(const struct insn *insn, size_t operands)
{
	insn += OPERAND_SLOTS(operands);
	return insn->run(insn);
}

/* Stores the results of @count ops that have @each operands, and goes on. */
INLINE const struct insn *finish(const struct insn *insn, size_t count, size_t each,
				 double y[][LANES])
{
	double *to[GROUP];

	for_each_unrolled(k, count)
		to[k] = insn_operands(insn)[k * each].y;
	for_each_in_group(k, lane, count)
		to[k][lane] = y[k][lane];
	return proceed_past(insn, count * each);
}

INLINE const struct insn *terms(const struct insn *insn, size_t count, size_t length,
				size_t factors)
{
	const size_t each = 2 + length * (2 + factors);
	const union operand *operand = insn_operands(insn);
	double y[GROUP][LANES];

	for_each_in_group(k, lane, count)
		y[k][lane] = operand[k * each + 1].x[lane];
	for_each_unrolled(t, length) {
		for_each_in_group(k, lane, count) {
			const union operand *term = &operand[k * each + 2 + t * (2 + factors)];

			y[k][lane] = value_terms(y[k][lane], term[0].weight,
						 factors ? term[2].x[lane] : 1, term[1].x[lane]);
		}
	}
	return finish(insn, count, each, y);
}

VARIANTS(GROUP, linear_1, terms, 1, 0)
VARIANTS(GROUP, linear_2, terms, 2, 0)
VARIANTS(GROUP, linear_3, terms, 3, 0)
VARIANTS(GROUP, linear_4, terms, 4, 0)
VARIANTS(GROUP, products_1, terms, 1, 1)
VARIANTS(GROUP, products_2, terms, 2, 1)
VARIANTS(GROUP, products_3, terms, 3, 1)
VARIANTS(GROUP, products_4, terms, 4, 1)

/* Operand @i of op @k, in a group of ops with @inputs of them. */
#define ARGUMENT(inputs, i) (insn_operands(insn)[k * (1 + (inputs)) + 1 + (i)].x[lane])
#define ARGUMENTS_1 ARGUMENT(1, 0)
#define ARGUMENTS_2 ARGUMENT(2, 0), ARGUMENT(2, 1)
#define ARGUMENTS_3 ARGUMENT(3, 0), ARGUMENT(3, 1), ARGUMENT(3, 2)

/* Defines the kernels of groups of up to @most ops that are plainly value_@name(). */
#define PLAIN(name, inputs, most)                                                     \
	INLINE const struct insn *group_##name(const struct insn *insn, size_t count) \
	{                                                                             \
		double y[GROUP][LANES];                                               \
                                                                                      \
		for_each_in_group(k, lane, count)                                     \
			y[k][lane] = value_##name(ARGUMENTS_##inputs);                \
		return finish(insn, count, 1 + (inputs), y);                          \
	}                                                                             \
	VARIANTS(most, name, group_##name)

PLAIN(quotient, 2, GROUP)
PLAIN(root, 1, GROUP)
PLAIN(magnitude, 1, GROUP)
PLAIN(signum, 1, 2)
PLAIN(floor, 1, 2)
PLAIN(missing, 1, 2)
PLAIN(power, 2, 1)
PLAIN(atan2, 2, 1)
PLAIN(lesser, 2, GROUP)
PLAIN(greater, 2, GROUP)
PLAIN(less, 2, GROUP)
PLAIN(select, 3, GROUP)
PLAIN(outside, 3, GROUP)
PLAIN(bound, 3, GROUP)
PLAIN(wrap, 3, 2)

/* Keeps GCC from moving the work for @y behind the next branch, which would then delay it. */
INLINE void compute_here(double *y)
{
#if defined(__riscv) && LANES == 1
	__asm__ volatile("" : "+f"(*y));
#else
	(void)y;
#endif
}

/* Any group of ops with one operand and one result. */
COLD const struct insn *unusual(const struct insn *insn, size_t count, double (*value)(double))
{
	double y[GROUP * LANES];

	for (size_t i = 0; i < count * LANES; i++)
		y[i] = value(insn_operands(insn)[i / LANES * 2 + 1].x[i % LANES]);
	for (size_t i = 0; i < count * LANES; i++)
		insn_operands(insn)[i / LANES * 2].y[i % LANES] = y[i];
	return proceed_past(insn, 2 * count);
}

/* Takes all arguments for ordinary, so that the ops overlap, and starts again if one was not. */
#define ELEMENTARY(name)                                                              \
	static double any_##name(double a)                                            \
	{                                                                             \
		return value_##name(a);                                               \
	}                                                                             \
	INLINE const struct insn *group_##name(const struct insn *insn, size_t count) \
	{                                                                             \
		double y[GROUP][LANES];                                               \
		long ordinary = 1;                                                    \
                                                                                      \
		for_each_in_group(k, lane, count) {                                   \
			ordinary &= name##_is_ordinary(ARGUMENTS_1);                  \
			y[k][lane] = ordinary_##name(ARGUMENTS_1);                    \
		}                                                                     \
		for_each_unrolled(k, count)                                           \
			compute_here(y[k]);                                           \
		return rarely(!ordinary) ? unusual(insn, count, any_##name) :         \
					   finish(insn, count, 2, y);                 \
	}                                                                             \
	VARIANTS(GROUP, name, group_##name)

ELEMENTARY(exponential)
ELEMENTARY(inverse_root)
ELEMENTARY(logarithm)
ELEMENTARY(hyperbolic)

COLD const struct insn *unusual_sincos(const struct insn *insn, size_t count)
{
	struct sincos y[GROUP * LANES];

	for (size_t i = 0; i < count * LANES; i++)
		y[i] = value_sincos(insn_operands(insn)[i / LANES * 2 + 1].x[i % LANES]);
	for (size_t i = 0; i < count * LANES; i++) {
		double *to = insn_operands(insn)[i / LANES * 2].y + i % LANES;

		to[0] = y[i].sin;
		to[LANES] = y[i].cos;
	}
	return proceed_past(insn, 2 * count);
}

INLINE const struct insn *group_sincos(const struct insn *insn, size_t count)
{
	double y[GROUP][2][LANES], *to[GROUP];
	long ordinary = 1;

	for_each_in_group(k, lane, count) {
		struct sincos both = ordinary_sincos(ARGUMENTS_1);

		ordinary &= sincos_is_ordinary(ARGUMENTS_1);
		y[k][0][lane] = both.sin;
		y[k][1][lane] = both.cos;
	}
	for_each_unrolled(k, count) {
		to[k] = insn_operands(insn)[2 * k].y;
		compute_here(y[k][0]);
		compute_here(y[k][1]);
	}
	if (rarely(!ordinary))
		return unusual_sincos(insn, count);
	for_each_in_group(k, lane, count) {
		to[k][lane] = y[k][0][lane];
		to[k][LANES + lane] = y[k][1][lane];
	}
	return proceed_past(insn, 2 * count);
}

VARIANTS(GROUP, sincos, group_sincos)

/* The test takes place while the divider works. */
INLINE const struct insn *group_pivot(const struct insn *insn, size_t count)
{
	double y[GROUP][LANES];
	long sound[GROUP][LANES];

	for_each_in_group(k, lane, count) {
		y[k][lane] = 1 / ARGUMENT(3, 0);
		compute_here(y[k]);
		sound[k][lane] = pivot_is_sound(ARGUMENTS_3);
	}
	for_each_in_group(k, lane, count)
		y[k][lane] = rarely(!sound[k][lane]) ? REAL_NAN : y[k][lane];
	return finish(insn, count, 4, y);
}

VARIANTS(2, pivot, group_pivot)

INLINE const struct insn *group_widen(const struct insn *insn, size_t count)
{
	double y[GROUP][LANES];

	for_each_in_group(k, lane, count)
		y[k][lane] = value_widen(insn_operands(insn)[2 * k + 1].float_x[lane]);
	return finish(insn, count, 2, y);
}

VARIANTS(GROUP, widen, group_widen)

INLINE const struct insn *group_narrow(const struct insn *insn, size_t count)
{
	float y[GROUP][LANES], *to[GROUP];
	long fits = 1;

	for_each_in_group(k, lane, count) {
		fits &= fits_float(ARGUMENTS_1);
		y[k][lane] = value_narrow(ARGUMENTS_1);
	}
	for_each_unrolled(k, count)
		to[k] = insn_operands(insn)[2 * k].float_y;
	for_each_in_group(k, lane, count)
		to[k][lane] = y[k][lane];
	return rarely(!fits) ? ENTRY_FAULT : proceed_past(insn, 2 * count);
}

VARIANTS(GROUP, narrow, group_narrow)

static const struct insn *interval(const struct insn *insn)
{
	for_each_lane(lane)
		insn->lookup.to[lane] = value_interval(insn->lookup.x[0][lane], insn->lookup.array,
						       insn->lookup.count);
	return proceed(insn);
}

static const struct insn *element(const struct insn *insn)
{
	for_each_lane(lane)
		insn->lookup.to[lane] = value_element(insn->lookup.x[0][lane], insn->lookup.array,
						      insn->lookup.count);
	return proceed(insn);
}

/* Lanes have no delay lines of their own, so with several these two are a fault. */
static const struct insn *past(const struct insn *insn)
{
	*insn->lookup.to = value_past(*insn->lookup.x[0], *insn->lookup.x[1], insn->lookup.array,
				      insn->lookup.count, *insn->lookup.age);
	return LANES > 1 ? ENTRY_FAULT : proceed(insn);
}

static const struct insn *push(const struct insn *insn)
{
	value_push(*insn->lookup.x[0], insn->lookup.array, insn->lookup.count, *insn->lookup.age);
	return LANES > 1 ? ENTRY_FAULT : proceed(insn);
}

const struct double_kernels DOUBLE_KERNELS = {
	.by_code = {
		[HRPINN_OP_QUOTIENT] = LIST(GROUP, quotient),
		[HRPINN_OP_ROOT] = LIST(GROUP, root),
		[HRPINN_OP_INVERSE_ROOT] = LIST(GROUP, inverse_root),
		[HRPINN_OP_MAGNITUDE] = LIST(GROUP, magnitude),
		[HRPINN_OP_SIGNUM] = LIST(2, signum),
		[HRPINN_OP_FLOOR] = LIST(2, floor),
		[HRPINN_OP_MISSING] = LIST(2, missing),
		[HRPINN_OP_SINCOS] = LIST(GROUP, sincos),
		[HRPINN_OP_HYPERBOLIC] = LIST(GROUP, hyperbolic),
		[HRPINN_OP_EXPONENTIAL] = LIST(GROUP, exponential),
		[HRPINN_OP_LOGARITHM] = LIST(GROUP, logarithm),
		[HRPINN_OP_POWER] = LIST(1, power),
		[HRPINN_OP_ATAN2] = LIST(1, atan2),
		[HRPINN_OP_LESSER] = LIST(GROUP, lesser),
		[HRPINN_OP_GREATER] = LIST(GROUP, greater),
		[HRPINN_OP_LESS] = LIST(GROUP, less),
		[HRPINN_OP_SELECT] = LIST(GROUP, select),
		[HRPINN_OP_OUTSIDE] = LIST(GROUP, outside),
		[HRPINN_OP_BOUND] = LIST(GROUP, bound),
		[HRPINN_OP_WRAP] = LIST(2, wrap),
		[HRPINN_OP_PIVOT] = LIST(2, pivot),
		[HRPINN_OP_NARROW] = LIST(GROUP, narrow),
		[HRPINN_OP_WIDEN] = LIST(GROUP, widen),
		[HRPINN_OP_INTERVAL] = { interval },
		[HRPINN_OP_ELEMENT] = { element },
		[HRPINN_OP_PAST] = { past },
		[HRPINN_OP_PUSH] = { push },
	},
	.terms = {
		{ LIST(GROUP, linear_1), LIST(GROUP, linear_2), LIST(GROUP, linear_3), LIST(GROUP, linear_4) },
		{ LIST(GROUP, products_1), LIST(GROUP, products_2), LIST(GROUP, products_3), LIST(GROUP, products_4) },
	},
};
