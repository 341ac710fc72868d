// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Puts values into registers. */
#include <math.h>

#include "model/compile/value.h"

#define REUSE_WINDOW 512 /* ops that are searched for an equal one */

int lower_node(struct lowering *lowering, struct node *node)
{
	struct code *code = &lowering->code;
	size_t oldest = code->nodes - MIN(code->nodes, REUSE_WINDOW);

	node->op.outputs = 1;
	for (size_t i = code->nodes; i-- > oldest;) {
		const struct node *other = &code->node[i];

		/* A network's ops may be skipped. */
		if (other->op.code == node->op.code && !other->borrowed &&
		    !memcmp(other->src, node->src, sizeof(node->src)) &&
		    !memcmp(&other->op, &node->op, sizeof(node->op)))
			return other->dst;
	}
	node->dst = code_block(code, 1);
	code_add(code, node);
	return node->dst;
}

static struct node sum_node(const struct term *term, int count, double constant)
{
	struct node node = { .op = { .code = HRPINN_OP_SUM, .inputs = count, .outputs = 1 } };

	for (int k = 0; k < count; k++) {
		node.src[k] = term[k].reg;
		node.op.value[k] = float_word(term[k].weight);
	}
	node.op.value[3] = float_word(constant);
	return node;
}

/* Adds the ops that bring @count terms down to one sum's worth, and gives that sum. */
static struct node last_sum(struct lowering *lowering, const struct term *terms, int count,
			    double constant)
{
	struct term *copy __autofree = NEW(struct term, count + 1), *term = copy;

	memcpy(term, terms, count * sizeof(*term));
	while (count > OP_SUM_TERMS) {
		struct node node = sum_node(term, OP_SUM_TERMS, constant);

		term += OP_SUM_TERMS - 1;
		count -= OP_SUM_TERMS - 1;
		*term = (struct term){ lower_node(lowering, &node), 1 };
		constant = 0;
	}
	return sum_node(term, count, constant);
}

struct operand lower_terms(struct lowering *lowering, const struct term *term, int count)
{
	struct node node;

	if (count == 1)
		return (struct operand){ term->reg, term->weight, 0 };
	node = last_sum(lowering, term, count, 0);
	return (struct operand){ lower_node(lowering, &node), 1, 0 };
}

struct operand lower_operand(struct lowering *lowering, int x)
{
	const struct value *value = &lowering->value[x];
	struct operand operand = { 0, 0, 0 };

	/* A constant is any register that is always finite, times zero. */
	if (value->terms)
		operand = lower_terms(lowering, value->term, value->terms);
	operand.offset = value->constant;
	return operand;
}

static bool are_in_line(const struct lowering *lowering, const int *x, int count)
{
	const struct value *first = &lowering->value[x[0]];
	const int *block = lowering->code.block;

	for (int i = 0; i < count; i++) {
		const struct value *value = &lowering->value[x[i]];

		if (value->terms != 1 || value->term->reg != first->term->reg + i ||
		    block[value->term->reg] != block[first->term->reg])
			return false;
	}
	return true;
}

static int gather(struct lowering *lowering, const int *x, int count)
{
	int first = code_block(&lowering->code, count);

	for (int i = 0; i < count; i++) {
		const struct value *value = &lowering->value[x[i]];
		struct node node = last_sum(lowering, value->term, value->terms, value->constant);

		node.dst = first + i;
		code_add(&lowering->code, &node);
	}
	return first;
}

int lower_vector(struct lowering *lowering, const int *x, int count)
{
	bool plain = are_in_line(lowering, x, count);

	for (int i = 0; plain && i < count; i++)
		plain = lowering->value[x[i]].term->weight == 1 &&
			lowering->value[x[i]].constant == 0;
	return plain ? lowering->value[x[0]].term->reg : gather(lowering, x, count);
}

void lower_results(struct lowering *lowering, const int *x, int count)
{
	lowering->code.result = count ? lower_vector(lowering, x, count) : 0;
	lowering->code.results = count;
}

int lower_operands(struct lowering *lowering, const int *x, int count, struct operand *operand)
{
	bool folds = are_in_line(lowering, x, count);
	int first;

	/* A cubic's coefficients take on the cube of the scale, which must stay a float. */
	for (int i = 0; folds && i < count; i++)
		folds = abs(ilogb(lowering->value[x[i]].term->weight)) <= 20;
	first = folds ? 0 : gather(lowering, x, count);
	for (int i = 0; i < count; i++)
		operand[i] = folds ? lower_operand(lowering, x[i]) :
				     (struct operand){ first + i, 1, 0 };
	return operand[0].reg;
}
