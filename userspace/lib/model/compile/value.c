// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Arithmetic on affine forms. */
#include "model/compile/value.h"

/* Room for every state and input, and then some. Longer forms are summed into a register. */
#define MAX_TERMS 96

struct code lowering_finish(struct lowering *lowering)
{
	for (size_t i = 0; i < lowering->values; i++) {
		free(lowering->value[i].term);
		free(lowering->value[i].sample);
	}
	free(lowering->value);
	if (!code_is_oversized(&lowering->code))
		code_prune(&lowering->code);
	return lowering->code;
}

/* A value with room for @terms. Earlier pointers to values no longer hold. */
static struct value *value_new(struct lowering *lowering, double constant, int terms)
{
	struct value *value = APPEND(lowering->value, lowering->values);

	*value = (struct value){
		.constant = constant,
		.term = NEW(struct term, terms + 1),
		.sample = lowering->sampled ? NEW(double, SAMPLES) : NULL,
	};
	return value;
}

int value_of_register(struct lowering *lowering, int reg, const double *sample)
{
	struct value *value = value_new(lowering, 0, 1);

	value->term[value->terms++] = (struct term){ reg, 1 };
	if (value->sample)
		memcpy(value->sample, sample, SAMPLES * sizeof(*sample));
	return (int)(value - lowering->value);
}

int lower_constant(struct lowering *lowering, double constant)
{
	struct value *value = value_new(lowering, constant, 0);

	for (int s = 0; value->sample && s < SAMPLES; s++)
		value->sample[s] = constant;
	return (int)(value - lowering->value);
}

static void merge_terms(struct value *sum, const struct value *x, double scale,
			const struct value *y)
{
	for (int i = 0, k = 0; i < x->terms || k < y->terms;) {
		bool from_x = i < x->terms && (k == y->terms || x->term[i].reg <= y->term[k].reg);
		struct term term = from_x ? x->term[i++] : (struct term){ y->term[k].reg, 0 };

		if (k < y->terms && y->term[k].reg == term.reg)
			term.weight += scale * y->term[k++].weight;
		if (term.weight != 0)
			sum->term[sum->terms++] = term;
	}
}

int value_add(struct lowering *lowering, int x, double scale, int y)
{
	const struct value a = lowering->value[x], b = lowering->value[y];
	struct value *sum = value_new(lowering, a.constant + scale * b.constant, a.terms + b.terms);

	merge_terms(sum, &a, scale, &b);
	for (int s = 0; sum->sample && a.sample && b.sample && s < SAMPLES; s++)
		sum->sample[s] = a.sample[s] + scale * b.sample[s];
	if (sum->terms > MAX_TERMS) {
		struct operand whole = lower_terms(lowering, sum->term, sum->terms);

		sum->term[0] = (struct term){ whole.reg, whole.scale };
		sum->terms = 1;
	}
	return (int)(sum - lowering->value);
}

int lower_affine(struct lowering *lowering, int x, double scale, double offset)
{
	return value_add(lowering, lower_constant(lowering, offset), scale, x);
}
