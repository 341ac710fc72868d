// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "model/compile/form.h"
#include "module/engine/values/bits.h"

/* A longer form is summed into a register, which bounds the work for each node. */
#define MOST_TERMS 32
/* A weight beyond this or its reciprocal is applied before it can meet another. */
#define WEIGHT_REACH 0x1p300

static struct monomial *new_terms(struct routine *routine, int count)
{
	return *APPEND(routine->owned, routine->owns) = NEW(struct monomial, count + 1);
}

struct form form_of_term(struct routine *routine, struct monomial term)
{
	struct monomial *own = new_terms(routine, 1);

	*own = term;
	return (struct form){ .term = own, .terms = 1 };
}

static int compare_registers(const struct monomial *a, const struct monomial *b)
{
	if (a->x != b->x)
		return a->x < b->x ? -1 : 1;
	return a->factor < b->factor ? -1 : a->factor > b->factor;
}

static bool is_moderate(double weight)
{
	return fabs(weight) < WEIGHT_REACH && fabs(weight) > 1 / WEIGHT_REACH;
}

static bool has_moderate_weights(struct form x)
{
	for (int k = 0; k < x.terms; k++)
		if (!is_moderate(x.term[k].weight))
			return false;
	return x.constant == 0 || is_moderate(x.constant);
}

struct form form_add(struct routine *routine, struct form x, double scale, struct form y)
{
	struct monomial *term;
	struct form sum;

	if (y.terms && fabs(scale) != 1 && !(is_moderate(scale) && has_moderate_weights(y))) {
		y = form_of_term(routine,
				 (struct monomial){ 1, constants_find(routine->constants, scale),
						    form_register(routine, y) });
		scale = 1;
	}
	term = new_terms(routine, x.terms + y.terms);
	sum = (struct form){ x.constant + scale * y.constant, term, 0 };
	for (int i = 0, k = 0; i < x.terms || k < y.terms;) {
		int order = i == x.terms ? 1 :
			    k == y.terms ? -1 :
					   compare_registers(&x.term[i], &y.term[k]);
		struct monomial next = order <= 0 ? x.term[i] : y.term[k];

		next.weight = order <= 0 ? x.term[i++].weight : 0;
		next.weight += order >= 0 ? scale * y.term[k++].weight : 0;
		if (next.weight != 0)
			term[sum.terms++] = next;
	}
	return sum.terms > MOST_TERMS ? form_of_register(routine, form_register(routine, sum)) :
					sum;
}

struct form form_product(struct routine *routine, struct form x, struct form y)
{
	struct monomial a, b;

	if (!x.terms || !y.terms)
		return form_add(routine, form_of_constant(0), x.terms ? y.constant : x.constant,
				x.terms ? x : y);
	a = form_scaled_register(routine, x);
	b = form_scaled_register(routine, y);
	/* The factor is multiplied by the weight first, so it is the one that is known sooner. */
	return form_of_term(routine,
			    (struct monomial){ a.weight * b.weight, MIN(a.x, b.x), MAX(a.x, b.x) });
}

static struct node terms_node(int start, const struct monomial *term, int count)
{
	struct hrpinn_term *data = NEW(struct hrpinn_term, count);
	struct node node = {
		.op = { .code = HRPINN_OP_TERMS,
			.inputs = 1,
			.outputs = 1,
			.count = count,
			.size = count * sizeof(*data) },
		.list = NEW(int, 1 + 2 * count),
		.data = data,
	};

	node.list[0] = start;
	for (int k = 0; k < count; k++) {
		data[k].weight = double_bits(term[k].weight);
		data[k].factor = term[k].factor == NO_FACTOR ? HRPINN_NO_FACTOR : 0;
		node.list[1 + 2 * k] = term[k].factor == NO_FACTOR ? term[k].x : term[k].factor;
		node.list[2 + 2 * k] = term[k].x;
	}
	return node;
}

static int depth_of(const struct routine *routine, const struct monomial *term)
{
	return MAX(routine_depth(routine, term->x), routine_depth(routine, term->factor));
}

/* Terms that are known sooner come first, so that their part of a long sum need not wait. */
static int compare_depths(const void *first, const void *second, void *routine)
{
	const struct monomial *a = first, *b = second;
	int later = depth_of(routine, a) - depth_of(routine, b);

	return later ?: compare_registers(a, b);
}

/* The place of a term that is just a register with @weight, or with any weight for 0; or -1. */
static int find_linear(struct form x, double weight)
{
	for (int k = 0; k < x.terms; k++)
		if (x.term[k].factor == NO_FACTOR && (weight == 0 || x.term[k].weight == weight))
			return k;
	return -1;
}

/* Adds the ops for all of @x / @scale but the last, and gives that one. @x has a term. */
static struct node last_sum(struct routine *routine, struct form x, double scale)
{
	struct monomial term[2 * MOST_TERMS];
	int unit = x.constant == 0 && x.terms > 1 ? find_linear(x, scale) : -1, count = 0, done = 0;
	int start = unit < 0 ? constants_find(routine->constants, x.constant / scale + 0.0) :
			       x.term[unit].x;

	for (int k = 0; k < x.terms; k++) {
		term[count] = x.term[k];
		term[count].weight /= scale;
		count += k != unit;
	}
	qsort_r(term, count, sizeof(*term), compare_depths, routine);
	while (count - done > HRPINN_MAX_TERMS) {
		struct node node = terms_node(start, term + done, HRPINN_MAX_TERMS);

		start = routine_add(routine, &node);
		done += HRPINN_MAX_TERMS;
	}
	return terms_node(start, term + done, count - done);
}

static int divided_register(struct routine *routine, struct form x, double scale)
{
	struct node node;

	if (!x.terms)
		return constants_find(routine->constants, x.constant);
	if (x.terms == 1 && x.constant == 0 && !find_linear(x, scale))
		return x.term->x;
	node = last_sum(routine, x, scale);
	return routine_add(routine, &node);
}

int form_register(struct routine *routine, struct form x)
{
	return divided_register(routine, x, 1);
}

/* The largest weight of a term without a factor or, if there is none, of any term. */
static double leading_weight(struct form x)
{
	bool linear = find_linear(x, 0) >= 0;
	double weight = 0;

	for (int k = 0; k < x.terms; k++)
		if ((x.term[k].factor == NO_FACTOR) == linear &&
		    fabs(x.term[k].weight) > fabs(weight))
			weight = x.term[k].weight;
	return weight;
}

/* Dividing by one term's weight spares that term a multiplication, and lets multiples share an op. */
struct monomial form_scaled_register(struct routine *routine, struct form x)
{
	double scale = 1;

	if (x.terms && x.constant == 0 && has_moderate_weights(x) && find_linear(x, 1) < 0)
		scale = find_linear(x, -1) >= 0 ? -1 : leading_weight(x);
	return (struct monomial){ scale, NO_FACTOR, divided_register(routine, x, scale) };
}

int register_copy(struct routine *routine, int reg)
{
	struct node node = last_sum(routine, form_of_register(routine, reg), 1);
	struct code *code = &routine->lowering.code;

	node.dst = code_block(code, 1);
	code_add(code, &node);
	return node.dst;
}
