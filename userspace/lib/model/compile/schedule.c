// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Orders ops in waves. A wave is ops of one code that do not depend on each other, so the machine
 * takes them several to a dispatch and their latencies overlap.
 */
#include "model/compile/code.h"

#define NETWORK HRPINN_OPCODES /* the kind of every op on floats alone */
#define KINDS (NETWORK + 1)

/* An op, with any that it may skip. */
struct unit {
	size_t node;
	int kind;
	int *user; /* the units that read its results */
	size_t users;
	int waiting; /* results that it reads and that no wave has yet */
	long height; /* cycles from its start to the end of the longest chain of users */
	int wave, rank; /* it goes by wave, and then by rank */
};

struct wave {
	int kind;
	int *unit;
	size_t units;
};

struct schedule {
	struct unit *unit;
	size_t units;
	struct wave ready[KINDS], *wave;
	size_t waves;
};

static void depend(struct schedule *schedule, const int *writer, int reg, int user)
{
	struct unit *unit;

	if (reg < 0 || !writer[reg] || writer[reg] - 1 == user)
		return;
	unit = &schedule->unit[writer[reg] - 1];
	if (unit->users && unit->user[unit->users - 1] == user)
		return;
	*APPEND(unit->user, unit->users) = user;
	schedule->unit[user].waiting++;
}

/* Sums of one shape share an instruction without padding. */
static int rank_of(const struct node *node)
{
	const struct hrpinn_term *term = node->data;
	bool factors = false;

	if (node->op.code != HRPINN_OP_TERMS)
		return 0;
	for (uint32_t k = 0; k < node->op.count; k++)
		factors |= term[k].factor != HRPINN_NO_FACTOR;
	return (int)node->op.count + (factors ? HRPINN_MAX_TERMS : 0);
}

static void find_units(struct schedule *schedule, const struct code *code, size_t first, size_t end)
{
	int *writer __autofree = NEW(int, code->registers + 1); /* 1 + a unit */

	for (size_t i = first, unit_end = first; i < end; i++) {
		const struct node *node = &code->node[i];
		const int *source;
		int unit;

		if (i == unit_end) {
			*APPEND(schedule->unit, schedule->units) = (struct unit){
				.node = i,
				.kind = op_is_double(&node->op) ? node->op.code : NETWORK,
				.height = op_type(&node->op)->cycles ?: 30,
				.rank = rank_of(node),
			};
			unit_end = i + 1 + node->op.skip;
		}
		unit = (int)schedule->units - 1;
		for (int k = node_sources(node, &source); k--;)
			for (int j = op_is_vector(&node->op) ? node->op.inputs : 1; j--;)
				depend(schedule, writer, source[k] + j, unit);
		for (int j = 0; j < node->op.outputs; j++)
			writer[node->dst + j] = 1 + unit;
	}
	for (size_t u = schedule->units; u--;) {
		struct unit *unit = &schedule->unit[u];
		long rest = 0;

		for (size_t k = 0; k < unit->users; k++)
			rest = MAX(rest, schedule->unit[unit->user[k]].height);
		unit->height += rest;
	}
}

static void make_ready(struct schedule *schedule, int unit)
{
	struct wave *ready = &schedule->ready[schedule->unit[unit].kind];

	*APPEND(ready->unit, ready->units) = unit;
}

/* Sums go first, since they may bring more of a slow kind into reach; then the longest chain. */
static int next_kind(const struct schedule *schedule)
{
	long highest = -1;
	int best = -1;

	if (schedule->ready[HRPINN_OP_TERMS].units)
		return HRPINN_OP_TERMS;
	for (int kind = 0; kind < KINDS; kind++) {
		for (size_t k = 0; k < schedule->ready[kind].units; k++) {
			long height = schedule->unit[schedule->ready[kind].unit[k]].height;

			best = height > highest ? kind : best;
			highest = MAX(highest, height);
		}
	}
	return best;
}

static void form_waves(struct schedule *schedule)
{
	for (size_t u = 0; u < schedule->units; u++)
		if (!schedule->unit[u].waiting)
			make_ready(schedule, (int)u);
	for (int kind; (kind = next_kind(schedule)) >= 0;) {
		struct wave wave = schedule->ready[kind];

		wave.kind = kind;
		schedule->ready[kind] = (struct wave){ 0 };
		for (size_t k = 0; k < wave.units; k++) {
			struct unit *unit = &schedule->unit[wave.unit[k]];

			unit->wave = (int)schedule->waves;
			for (size_t j = 0; j < unit->users; j++)
				if (!--schedule->unit[unit->user[j]].waiting)
					make_ready(schedule, unit->user[j]);
		}
		*APPEND(schedule->wave, schedule->waves) = wave;
	}
}

static bool can_wait(const struct schedule *schedule, const struct wave *wave, int until)
{
	for (size_t k = 0; k < wave->units; k++) {
		const struct unit *unit = &schedule->unit[wave->unit[k]];

		for (size_t j = 0; j < unit->users; j++)
			if (schedule->unit[unit->user[j]].wave <= until)
				return false;
	}
	return true;
}

/* A wave whose results are not needed before the next of its kind joins that one. */
static void merge_waves(struct schedule *schedule)
{
	int next[KINDS] = { 0 };

	for (size_t w = schedule->waves; w--;) {
		const struct wave *wave = &schedule->wave[w];

		if (!next[wave->kind] || !can_wait(schedule, wave, next[wave->kind]))
			next[wave->kind] = (int)w;
		for (size_t k = 0; k < wave->units; k++)
			schedule->unit[wave->unit[k]].wave = next[wave->kind];
	}
}

static int compare_units(const void *first, const void *second)
{
	const struct unit *a = first, *b = second;

	if (a->wave != b->wave)
		return a->wave - b->wave;
	return a->rank != b->rank ? a->rank - b->rank : a->node < b->node ? -1 : 1;
}

void code_schedule(struct code *code, size_t first, size_t end)
{
	struct node *old __autofree = NULL;
	struct schedule schedule = { 0 };

	if (first == end)
		return;
	old = xmemdup(code->node, end * sizeof(*old));
	find_units(&schedule, code, first, end);
	form_waves(&schedule);
	merge_waves(&schedule);
	qsort(schedule.unit, schedule.units, sizeof(*schedule.unit), compare_units);
	for (size_t u = 0; u < schedule.units; u++) {
		const struct node *node = &old[schedule.unit[u].node];

		for (int k = 0; k <= node->op.skip; k++)
			code->node[first++] = node[k];
		free(schedule.unit[u].user);
	}
	for (size_t w = 0; w < schedule.waves; w++)
		free(schedule.wave[w].unit);
	free(schedule.wave);
	free(schedule.unit);
}
