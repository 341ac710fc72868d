// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The two-stage singly diagonally implicit Runge-Kutta method, of order 2, with g = 1 - 1 / sqrt(2):
 *
 *	X1 = x + g h f(X1),   X2 = X1 + c F (X1 - x) + g h f(X2),   x+ = X2,   c = (1 - 2 g) / g
 *
 * Its result is a stage, so fast states end the step on their slow manifold. The textbook has F = I.
 * That extrapolates a transient which is already over, and a plant such as x' = -k x^2 then has no
 * second stage. Here F = 3 W^2 - 2 W^3, with W = (I - g h df/dx)^-1, filters fast modes out. It is
 * I + O(h^2), which keeps the order. The stability function, w^2 (1 + c w (3 - 2 w) (w - 1)) for
 * w = 1 / (1 - g z), is L-stable and positive for real z < 0, so a decay never overshoots.
 *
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
/* Keeps a quotient and its derivatives finite at rest. */
#define TINY_GAP 1e-100

struct implicit {
	struct graph graph; /* the plant's equations, and their derivatives */
	int *root; /* f[states], then df/dx[states][states] */
	int *feature;
	bool affine;
};

enum degree {
	DEGREE_CONSTANT,
	DEGREE_AFFINE,
	DEGREE_HIGHER
};

static enum degree degree_of(const struct plant *plant, const struct expr *node,
			     const enum degree *known)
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
	enum degree *degree __autofree = NEW(enum degree, plant->nodes);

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
	graph_jacobian(graph, implicit->root, n, x, n, implicit->root + n);
	for (int k = 0; k < n * n; k++)
		if (plant->state[k % n].discrete)
			implicit->root[n + k] = GRAPH_ZERO;
	implicit->affine = is_affine(plant);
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

/* The equation of a stage: G(z) = @known + g h f(x + z) - z = 0, where X = x + z. */
struct stage {
	const struct implicit *implicit;
	const struct emitter *emitter;
	struct moment moment; /* with x for its state */
	int gh;
	const int *known;
	int *matrix; /* I - g h df/dx at the latest iteration */
};

/* Sets @gap to G(@z). Where @roots asks for df/dx too, that follows it. */
static void emit_gap(const struct stage *stage, const int *z, int roots, int *gap)
{
	int n = stage->emitter->plant->states, *state __autofree = NEW(int, n);
	struct graph *graph = stage->emitter->graph;
	struct moment moment = stage->moment;

	for (int i = 0; i < n; i++)
		state[i] = graph_add(graph, moment.state[i], z[i]);
	moment.state = state;
	emit(stage->emitter, &moment, stage->implicit->root, roots, gap);
	for (int i = 0; i < n; i++) {
		int rest = graph_sub(graph, stage->known[i], z[i]);

		gap[i] = graph_add(graph, rest, graph_mul(graph, stage->gh, gap[i]));
	}
}

/*
 * Where the stiffness has not yet set in, as with a drag of v |v| at rest, Newton's @change
 * overshoots by far. Along it G is taken as (1 - l) G0 + l^2 G1. This shortens it to that root.
 */
static void damp(const struct stage *stage, const int *z, const int *gap, int *change)
{
	int n = stage->emitter->plant->states, *trial __autofree = NEW(int, n);
	int *after __autofree = NEW(int, n);
	struct graph *graph = stage->emitter->graph;
	int size = graph_constant(graph, TINY_GAP), overshoot = GRAPH_ZERO, length;

	for (int i = 0; i < n; i++)
		trial[i] = graph_add(graph, z[i], change[i]);
	emit_gap(stage, trial, n, after);
	for (int i = 0; i < n; i++) {
		size = graph_add(graph, size, graph_mul(graph, gap[i], gap[i]));
		overshoot = graph_sub(graph, overshoot, graph_mul(graph, gap[i], after[i]));
	}
	overshoot = graph_binary(graph, EXPR_MAX, graph_div(graph, overshoot, size), GRAPH_ZERO);
	length = graph_unary(graph, EXPR_SQRT,
			     graph_add(graph, overshoot, graph_constant(graph, 0.25)));
	length = graph_div(graph, GRAPH_ONE, graph_add(graph, length, graph_constant(graph, 0.5)));
	for (int i = 0; i < n; i++)
		change[i] = graph_mul(graph, length, change[i]);
}

static void newton(const struct stage *stage, bool damped, int *z)
{
	int n = stage->emitter->plant->states, *gap __autofree = NEW(int, n + n * n);
	int *matrix = stage->matrix, *change __autofree = NEW(int, n);
	struct graph *graph = stage->emitter->graph;

	emit_gap(stage, z, n + n * n, gap);
	for (int k = 0; k < n * n; k++)
		matrix[k] = graph_sub(graph, k / n == k % n ? GRAPH_ONE : GRAPH_ZERO,
				      graph_mul(graph, stage->gh, gap[n + k]));
	memcpy(change, gap, n * sizeof(*change));
	graph_solve(graph, matrix, n, change, 1, PIVOT_DOMINANT);
	if (damped)
		damp(stage, z, gap, change);
	for (int i = 0; i < n; i++)
		z[i] = graph_add(graph, z[i], change[i]);
}

/* Sets @known to (1 + c F) @z. The first stage's z is g h f(X1), and better than a stiff f again. */
static void extrapolate(const struct stage *stage, const int *z, int *known)
{
	int n = stage->emitter->plant->states, *y __autofree = xmemdup(z, n * sizeof(*z));
	const double c = (1 - 2 * SDIRK_GAMMA) / SDIRK_GAMMA, weight[] = { 0, 3 * c, -2 * c };
	struct graph *graph = stage->emitter->graph;

	memcpy(known, z, n * sizeof(*z));
	for (size_t power = 0; power < ARRAY_SIZE(weight); power++) {
		graph_solve(graph, stage->matrix, n, y, 1, PIVOT_DOMINANT);
		for (int i = 0; i < n; i++)
			known[i] =
				graph_add(graph, known[i], graph_scale(graph, weight[power], y[i]));
	}
}

void implicit_emit(const struct implicit *implicit, const struct emitter *emitter,
		   const struct moment *start, int *next)
{
	int n = emitter->plant->states, iterations = implicit->affine ? 1 : NEWTON_ITERATIONS;
	int *z __autofree = NEW(int, n), *known __autofree = NEW(int, n);
	struct graph *graph = emitter->graph;
	int *matrix __autofree = NEW(int, (size_t)n *n);
	struct emitter own = *emitter;
	struct stage stage = { implicit, &own, *start, .known = known, .matrix = matrix };

	own.node = implicit->graph.node;
	own.nodes = implicit->graph.nodes;
	own.feature = implicit->feature;
	own.first_pivot = NULL;
	graph->full |= implicit->graph.full;
	stage.gh = graph_scale(graph, SDIRK_GAMMA * emitter->plant->step, start->length);
	stage.moment.time =
		graph_add(graph, start->time, graph_scale(graph, SDIRK_GAMMA, start->length));
	for (int k = 0; k < iterations && !graph->full; k++)
		newton(&stage, !k && !implicit->affine, z);
	extrapolate(&stage, z, known);
	if (implicit->affine)
		memset(z, GRAPH_ZERO, n * sizeof(*z));
	stage.moment.time = graph_add(graph, start->time, start->length);
	for (int k = 0; k < iterations && !graph->full; k++)
		newton(&stage, false, z);
	for (int i = 0; i < n; i++)
		next[i] = graph_add(graph, start->state[i], z[i]);
}
