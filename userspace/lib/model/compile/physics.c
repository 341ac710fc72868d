// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Sums and products are regrouped and fused, which moves results by a rounding or two. That would
 * matter just before a jump or the edge of a domain, as in floor(n / 49) or sqrt(2 g (h1 - h2)).
 * The arithmetic that leads there is therefore done exactly as written.
 */
#include <math.h>

#include "model/compile/physics.h"

/* Levels of sums, counted back from a jump or an edge, that are done as written. */
#define LITERAL_SUMS 2

/* In the machine's loads and stores: a term, and one with a factor. */
#define TERM_COST 3
#define PRODUCT_COST 5
/* What one op more costs: little if it joins a group, but a whole latency in a narrow plant. */
#define WIDE_OP_COST 1
#define NARROW_OP_COST 10
#define NARROW_STATES 6

struct usage {
	int uses;
	int divisions; /* by it */
	unsigned char
		literal; /* 0, or 1 + the levels of sums that it and its operands keep as written */
	bool as_register, as_factor; /* what some user needs */
	bool partials; /* of a call */
	bool never_negative;
};

struct walk {
	const struct physics *physics;
	struct routine *routine;
	const struct expr *node;
	struct usage *usage;
	struct form *form;
	struct call_results *call; /* by node */
};

static const enum hrpinn_opcode opcodes[EXPR_KINDS] = {
	[EXPR_SQRT] = HRPINN_OP_ROOT,	      [EXPR_ABS] = HRPINN_OP_MAGNITUDE,
	[EXPR_SIGN] = HRPINN_OP_SIGNUM,	      [EXPR_SIN] = HRPINN_OP_SINCOS,
	[EXPR_COS] = HRPINN_OP_SINCOS,	      [EXPR_TANH] = HRPINN_OP_HYPERBOLIC,
	[EXPR_EXP] = HRPINN_OP_EXPONENTIAL,   [EXPR_LOG] = HRPINN_OP_LOGARITHM,
	[EXPR_FLOOR] = HRPINN_OP_FLOOR,	      [EXPR_ISNAN] = HRPINN_OP_MISSING,
	[EXPR_INTERVAL] = HRPINN_OP_INTERVAL, [EXPR_ELEMENT] = HRPINN_OP_ELEMENT,
	[EXPR_DIV] = HRPINN_OP_QUOTIENT,      [EXPR_POW] = HRPINN_OP_POWER,
	[EXPR_MIN] = HRPINN_OP_LESSER,	      [EXPR_MAX] = HRPINN_OP_GREATER,
	[EXPR_LESS] = HRPINN_OP_LESS,	      [EXPR_ATAN2] = HRPINN_OP_ATAN2,
	[EXPR_PAST] = HRPINN_OP_PAST,	      [EXPR_SELECT] = HRPINN_OP_SELECT,
	[EXPR_BOUND] = HRPINN_OP_BOUND,	      [EXPR_WRAP] = HRPINN_OP_WRAP,
	[EXPR_PIVOT] = HRPINN_OP_PIVOT,
};

static bool is_sum(enum expr_kind kind)
{
	return kind == EXPR_ADD || kind == EXPR_SUB;
}

static bool is_arithmetic(enum expr_kind kind)
{
	return is_sum(kind) || kind == EXPR_NEG || kind == EXPR_MUL || kind == EXPR_DIV;
}

/* However it is rounded. */
static bool is_never_negative(const struct walk *walk, const struct expr *node)
{
	switch (node->kind) {
	case EXPR_CONSTANT:
		return node->value >= 0;
	case EXPR_ABS:
	case EXPR_SQRT:
	case EXPR_EXP:
		return true;
	case EXPR_MAX:
		return walk->usage[node->a].never_negative || walk->usage[node->b].never_negative;
	case EXPR_BOUND:
		return walk->usage[node->b].never_negative;
	case EXPR_MUL:
	case EXPR_DIV:
	case EXPR_ADD:
		return (node->kind == EXPR_MUL && node->a == node->b) ||
		       (walk->usage[node->a].never_negative && walk->usage[node->b].never_negative);
	default:
		return false;
	}
}

/* The struct usage.literal that node @n asks of its operands. */
static int literal_for_operands(const struct walk *walk, int n)
{
	const struct expr *node = &walk->node[n];
	int literal = walk->usage[n].literal;

	switch (node->kind) {
	case EXPR_SQRT:
	case EXPR_LOG:
	case EXPR_POW:
		return walk->usage[node->a].never_negative ? 0 : 1 + LITERAL_SUMS;
	case EXPR_SIGN:
	case EXPR_FLOOR:
	case EXPR_LESS:
		return 1 + LITERAL_SUMS;
	default:
		return literal && is_arithmetic(node->kind) ? literal - is_sum(node->kind) : 0;
	}
}

static void note_operands(struct walk *walk, int n)
{
	const struct expr *node = &walk->node[n];
	bool scales = node->kind == EXPR_MUL ? walk->node[node->a].kind == EXPR_CONSTANT ||
						       walk->node[node->b].kind == EXPR_CONSTANT :
					       walk->node[node->b].kind == EXPR_CONSTANT;
	int literal = literal_for_operands(walk, n);

	for (int k = 0; k < expr_operands(node->kind); k++) {
		struct usage *usage = &walk->usage[node->operand[k]];

		usage->uses++;
		if (literal > 1 || !is_sum(walk->node[node->operand[k]].kind))
			usage->literal = MAX(usage->literal, literal);
		usage->as_register |= !is_arithmetic(node->kind) || walk->usage[n].literal;
		usage->as_factor |= (node->kind == EXPR_MUL || node->kind == EXPR_DIV) && !scales;
		usage->divisions += node->kind == EXPR_DIV && k && !walk->usage[n].literal;
		usage->partials |= node->kind == EXPR_PARTIAL;
	}
}

static struct form lower_leaf(const struct walk *walk, const struct expr *node)
{
	struct hrpinn_doubles first = hrpinn_doubles(walk->physics->header);
	int number = node->a;

	if (node->kind == EXPR_INPUT)
		number += (int)first.inputs;
	else if (node->kind == EXPR_PARAMETER)
		number = (int)first.tunables + walk->physics->tunable[node->a];
	return form_of_register(walk->routine, given_double(number));
}

static struct form lower_op(const struct walk *walk, const struct expr *node)
{
	struct node op = { .op = { .code = opcodes[node->kind],
				   .inputs = expr_operands(node->kind) } };

	for (int k = 0; k < op.op.inputs; k++)
		op.src[k] = form_register(walk->routine, walk->form[node->operand[k]]);
	if (node->kind == EXPR_PAST) {
		op.op.value[0] = walk->physics->line[node->index].first;
		op.op.count = walk->physics->line[node->index].count;
	} else if (op_type(&op.op)->has_data) {
		const struct graph_array *array = &walk->physics->graph->array[node->index];

		op.op.count = array->count;
		op.op.size = array->count * sizeof(*array->value);
		op.data = array->value;
		op.borrowed = true;
	}
	return form_of_register(walk->routine,
				routine_add(walk->routine, &op) + (node->kind == EXPR_COS));
}

/*
 * The U74 divides in 56 cycles, one at a time. So a divisor that recurs is inverted once, and a
 * root is inverted without dividing.
 */
static struct form lower_quotient(const struct walk *walk, const struct expr *node)
{
	struct form a = walk->form[node->a], b = walk->form[node->b];
	struct routine *routine = walk->routine;
	struct monomial top, bottom;

	if (!b.terms)
		return isnormal(1 / b.constant) ?
			       form_product(routine, a, form_of_constant(1 / b.constant)) :
			       lower_op(walk, node);
	if (walk->node[node->b].kind == EXPR_SQRT) {
		top.x = form_register(routine, walk->form[walk->node[node->b].a]);
		top.x = routine_op(routine, HRPINN_OP_INVERSE_ROOT, &top.x);
		return form_product(routine, a, form_of_register(routine, top.x));
	}
	bottom = form_scaled_register(routine, b);
	if (walk->usage[node->b].divisions > 1) {
		top.x = routine_op(routine, HRPINN_OP_QUOTIENT,
				   (int[]){ constants_find(routine->constants, 1), bottom.x });
		return form_product(routine, a,
				    form_of_term(routine, (struct monomial){ 1 / bottom.weight,
									     NO_FACTOR, top.x }));
	}
	top = form_scaled_register(routine, a);
	top.x = routine_op(routine, HRPINN_OP_QUOTIENT, (int[]){ top.x, bottom.x });
	top.weight /= bottom.weight;
	return form_of_term(routine, top);
}

static struct form in_register(const struct walk *walk, struct form x)
{
	return x.terms ? form_of_register(walk->routine, form_register(walk->routine, x)) : x;
}

static struct form lower_arithmetic(const struct walk *walk, const struct expr *node, bool literal)
{
	struct form a = walk->form[node->a], b = walk->form[node->b], y;
	struct routine *routine = walk->routine;

	if (node->kind == EXPR_NEG)
		return form_add(routine, form_of_constant(0), -1, a);
	if (node->kind == EXPR_DIV)
		return literal ? lower_op(walk, node) : lower_quotient(walk, node);
	if (literal) {
		a = in_register(walk, a);
		b = in_register(walk, b);
	}
	y = node->kind == EXPR_MUL ? form_product(routine, a, b) :
				     form_add(routine, a, node->kind == EXPR_ADD ? 1 : -1, b);
	return literal ? in_register(walk, y) : y;
}

static void lower_call(const struct walk *walk, int n)
{
	int count = expr_arguments(walk->node, n, NULL);
	struct form *argument __autofree = NEW(struct form, count + 1);
	int *node __autofree = NEW(int, count + 1);

	expr_arguments(walk->node, n, node);
	for (int k = 0; k < count; k++)
		argument[k] = walk->form[node[k]];
	walk->call[n] =
		physics_call(walk->physics, walk->routine, argument, walk->usage[n].partials);
}

static struct form lower_expr(const struct walk *walk, int n)
{
	const struct expr *node = &walk->node[n];

	switch (node->kind) {
	case EXPR_CONSTANT:
		return form_of_constant(node->value);
	case EXPR_STATE:
	case EXPR_INPUT:
	case EXPR_PARAMETER:
		return lower_leaf(walk, node);
	case EXPR_CALL:
		lower_call(walk, n);
		return form_of_constant(0);
	case EXPR_LIST:
		return form_of_constant(0);
	case EXPR_RESULT:
		return walk->call[node->a].output[node->index];
	case EXPR_PARTIAL:
		return walk->call[node->a].partial[node->index];
	default:
		return is_arithmetic(node->kind) ?
			       lower_arithmetic(walk, node, walk->usage[n].literal) :
			       lower_op(walk, node);
	}
}

/* A form with several users is computed once, unless repeating it in each of them is cheaper. */
static struct form share(const struct walk *walk, struct form x, const struct usage *usage)
{
	const struct hrpinn_header *header = walk->physics->header;
	int own = header->states + header->hidden > NARROW_STATES ? WIDE_OP_COST : NARROW_OP_COST;
	int cost = 0;

	if (usage->uses < 2 || !x.terms || (x.terms == 1 && x.term->factor == NO_FACTOR))
		return x;
	if (usage->as_register)
		return in_register(walk, x);
	for (int k = 0; k < x.terms; k++)
		cost += x.term[k].factor == NO_FACTOR ? TERM_COST : PRODUCT_COST;
	if (!usage->as_factor && (usage->uses - 1) * cost <= usage->uses * TERM_COST + own)
		return x;
	return form_of_term(walk->routine, form_scaled_register(walk->routine, x));
}

void physics_lower(const struct physics *physics, struct routine *routine, const int *root,
		   int roots, struct form *form)
{
	int nodes = physics->graph->nodes;
	struct call_results *call __autofree = NEW(struct call_results, nodes);
	struct usage *usage __autofree = NEW(struct usage, nodes);
	struct form *all __autofree = NEW(struct form, nodes);
	struct walk walk = { physics, routine, physics->graph->node, usage, all, call };

	for (int n = 0; n < nodes; n++)
		usage[n].never_negative = is_never_negative(&walk, &walk.node[n]);
	for (int k = 0; k < roots; k++) {
		usage[root[k]].uses++;
		usage[root[k]].as_register = true;
	}
	for (int n = nodes; n--;)
		if (usage[n].uses)
			note_operands(&walk, n);

	for (int n = 0; n < nodes && !code_is_oversized(&routine->lowering.code); n++)
		if (usage[n].uses)
			all[n] = share(&walk, lower_expr(&walk, n), &usage[n]);
	for (int k = 0; k < roots; k++)
		form[k] = all[root[k]];
	for (int n = 0; n < nodes; n++) {
		free(call[n].output);
		free(call[n].partial);
	}
}
