// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The two-stage singly diagonally implicit Runge-Kutta method, of order 2:
 *
 *	X1 = x + g h f(X1),   X2 = x + (1 - g) h f(X1) + g h f(X2),   x+ = X2,   g = 1 - 1 / sqrt(2)
 *
 * It is L-stable, and its result is a stage, so fast states end the step on their slow manifold.
 * Each stage takes a fixed number of Newton iterations. Their matrix holds the residuals still,
 * which changes how fast they converge and not where to, and spares second derivatives of the
 * network when the step is differentiated.
 */
#include <math.h>
#include <string.h>

#include "support/base.h"
#include "model/plant/elimination.h"
#include "model/plant/emitter.h"

#define NEWTON_ITERATIONS 3

struct implicit {
	struct graph graph; /* the plant's equations, and their derivatives */
	int *root; /* f[states], then df/dx[states][states] */
	int *feature;
	int iterations;
};

enum degree {
	DEGREE_CONSTANT,
	DEGREE_AFFINE,
	DEGREE_HIGHER
};

static enum degree degree_of(const struct plant *plant, const struct expr *node, const char *known)
{
	enum degree of[3] = {};

	for (int k = 0; k < expr_operands(node->kind); k++)
		of[k] = known[node->operand[k]];
	switch (node->kind) {
	case EXPR_STATE:
		if (plant->state[node->a].discrete)
			return DEGREE_CONSTANT;
		return plant->state[node->a].limit == LIMIT_BOUNDS ? DEGREE_HIGHER : DEGREE_AFFINE;
	case EXPR_RESIDUAL:
		return DEGREE_HIGHER;
	case EXPR_NEG:
	case EXPR_ADD:
	case EXPR_SUB:
		return MAX(of[0], of[1]);
	case EXPR_MUL:
		return MIN(of[0] + of[1], DEGREE_HIGHER);
	case EXPR_DIV:
		return of[1] ? DEGREE_HIGHER : of[0];
	case EXPR_SELECT:
		return of[0] ? DEGREE_HIGHER : MAX(of[1], of[2]);
	default:
		return of[0] || of[1] || of[2] ? DEGREE_HIGHER : DEGREE_CONSTANT;
	}
}

/* One iteration solves equations that are affine in the states. */
static bool is_affine(const struct plant *plant)
{
	char *degree __autofree = NEW(char, plant->nodes);

	for (int i = 0; i < plant->nodes; i++)
		degree[i] = degree_of(plant, &plant->node[i], degree);
	for (int i = 0; i < plant->states; i++)
		if (!plant->state[i].discrete && degree[plant->state[i].node] == DEGREE_HIGHER)
			return false;
	return true;
}

/* Gives each node's place in @graph, where the equations see their states within bounds. */
static int *copy_equations(struct graph *graph, const struct plant *plant)
{
	int *place = NEW(int, plant->nodes);

	for (int i = 0; i < plant->nodes; i++) {
		struct expr node = plant->node[i];

		for (int k = 0; k < expr_operands(node.kind); k++)
			node.operand[k] = place[node.operand[k]];
		place[i] = graph_intern(graph, node);
		if (node.kind == EXPR_STATE && !plant->state[node.a].discrete)
			place[i] = emit_bound(graph, &plant->state[node.a], place[i]);
	}
	return place;
}

struct implicit *implicit_create(const struct plant *plant)
{
	struct implicit *implicit = NEW(struct implicit, 1);
	struct graph *graph = &implicit->graph;
	int n = plant->states, *x __autofree = NEW(int, n), *place __autofree = NULL;

	graph_init(graph);
	graph->limit = PLANT_MAX_STEP_NODES / 8;
	for (int i = 0; i < plant->arrays; i++)
		graph_array(graph, plant->array[i].value, plant->array[i].count,
			    plant->array[i].parameter);
	place = copy_equations(graph, plant);
	implicit->feature = NEW(int, plant->features);
	for (int k = 0; k < plant->features; k++)
		implicit->feature[k] = place[plant->feature[k].node];
	implicit->root = NEW(int, n + n * n);
	for (int i = 0; i < n; i++) {
		x[i] = graph_leaf(graph, EXPR_STATE, i);
		if (!plant->state[i].discrete)
			implicit->root[i] = place[plant->state[i].node];
	}
	graph_jacobian(graph, implicit->root, n, x, n, false, implicit->root + n);
	for (int k = 0; k < n * n; k++)
		if (plant->state[k % n].discrete)
			implicit->root[n + k] = GRAPH_ZERO;
	implicit->iterations = is_affine(plant) ? 1 : NEWTON_ITERATIONS;
	return implicit;
}

void implicit_free(struct implicit *implicit)
{
	if (!implicit)
		return;
	graph_release(&implicit->graph);
	free(implicit->root);
	free(implicit->feature);
	free(implicit);
}

/* Improves @z towards z = @known + g h f(x + z), at @share of the substep that begins at @start. */
static void solve_stage(const struct implicit *implicit, const struct emitter *emitter,
			const struct moment *start, double share, const int *known, int *z)
{
	int n = emitter->plant->states, *f __autofree = NEW(int, n + n * n), *matrix = f + n;
	int *stage __autofree = NEW(int, n);
	struct graph *graph = emitter->graph;
	int gh = graph_scale(graph, SDIRK_GAMMA * emitter->plant->step, start->length);
	struct moment moment = *start;

	moment.state = stage;
	moment.time = graph_add(graph, start->time, graph_scale(graph, share, start->length));
	for (int iteration = 0; iteration < implicit->iterations && !graph->full; iteration++) {
		for (int i = 0; i < n; i++)
			stage[i] = graph_add(graph, start->state[i], z[i]);
		emit(emitter, &moment, implicit->root, n + n * n, f);
		for (int k = 0; k < n * n; k++)
			matrix[k] = graph_sub(graph, k / n == k % n ? GRAPH_ONE : GRAPH_ZERO,
					      graph_mul(graph, gh, matrix[k]));
		for (int i = 0; i < n; i++) {
			int gap = graph_sub(graph, known[i], z[i]);

			f[i] = graph_add(graph, gap, graph_mul(graph, gh, f[i]));
		}
		graph_solve(graph, matrix, n, f, 1, PIVOT_DOMINANT);
		for (int i = 0; i < n; i++)
			z[i] = graph_add(graph, z[i], f[i]);
	}
}

void implicit_emit(const struct implicit *implicit, const struct emitter *emitter,
		   const struct moment *start, int *next)
{
	int n = emitter->plant->states;
	int *z __autofree = NEW(int, n), *known __autofree = NEW(int, n);
	struct graph *graph = emitter->graph;
	struct emitter own = *emitter;

	own.node = implicit->graph.node;
	own.nodes = implicit->graph.nodes;
	own.feature = implicit->feature;
	own.first_pivot = NULL;
	graph->full |= implicit->graph.full;
	solve_stage(implicit, &own, start, SDIRK_GAMMA, known, z);
	/* The first stage's z is g h f(X1), and better than evaluating a stiff f again. */
	for (int i = 0; i < n; i++) {
		known[i] = graph_scale(graph, (1 - SDIRK_GAMMA) / SDIRK_GAMMA, z[i]);
		if (implicit->iterations == 1)
			z[i] = GRAPH_ZERO;
	}
	solve_stage(implicit, &own, start, 1, known, z);
	for (int i = 0; i < n; i++)
		next[i] = graph_add(graph, start->state[i], z[i]);
}
