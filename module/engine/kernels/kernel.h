/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the loops are written with. Each is one inline function of its sizes, which
 * VARIANTS() compiles for every value. On every architecture a result takes the same
 * operations in the same order; only how many run side by side differs.
 */
#ifndef HRPINN_ENGINE_LOOP_H
#define HRPINN_ENGINE_LOOP_H

#include "../machine.h"
#include "../values/vector.h"

#define COLD static __attribute__((__noinline__))

/* The library compiles the kernels of the physics a second time, with more lanes than one. */
#ifndef LANES
#define LANES 1
#define OF_KIND(name) name
#endif
#define for_each_lane(lane) for (size_t lane = 0; lane < LANES; lane++)

#define SCALAR_LOOPS OF_KIND(hrpinn_scalar_loops)
#define DOUBLE_KERNELS OF_KIND(hrpinn_double_kernels)
#define STATE_LOOPS OF_KIND(hrpinn_state_loops)

extern const struct scalar_loops SCALAR_LOOPS;
extern const struct double_kernels DOUBLE_KERNELS;
extern const struct state_loops STATE_LOOPS;

#define TO_1(each, ...) each(1, __VA_ARGS__)
#define TO_2(each, ...) TO_1(each, __VA_ARGS__) each(2, __VA_ARGS__)
#define TO_4(each, ...) TO_2(each, __VA_ARGS__) each(3, __VA_ARGS__) each(4, __VA_ARGS__)
#define TO_8(each, ...)         \
	TO_4(each, __VA_ARGS__) \
	each(5, __VA_ARGS__) each(6, __VA_ARGS__) each(7, __VA_ARGS__) each(8, __VA_ARGS__)
#define TO_16(each, ...)                                                                       \
	TO_8(each, __VA_ARGS__)                                                                \
	each(9, __VA_ARGS__) each(10, __VA_ARGS__) each(11, __VA_ARGS__) each(12, __VA_ARGS__) \
		each(13, __VA_ARGS__) each(14, __VA_ARGS__) each(15, __VA_ARGS__)              \
			each(16, __VA_ARGS__)
#define UP_TO(last, ...) TO_##last(__VA_ARGS__)

#define VARIANT(n, name, body, ...)                                   \
	static const struct insn *name##_##n(const struct insn *insn) \
	{                                                             \
		return body(insn, n, ##__VA_ARGS__);                  \
	}
#define VARIANT_NAME(n, name) name##_##n,

/* Defines name_1() to name_@last() as body(insn, n, ...), and lists them. */
#define VARIANTS(last, ...) UP_TO(last, VARIANT, __VA_ARGS__)
#define LIST(last, name) { UP_TO(last, VARIANT_NAME, name) }

INLINE const struct insn *proceed(const struct insn *insn)
{
	return insn[1].run(insn + 1);
}

#endif /* HRPINN_ENGINE_LOOP_H */
