// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A model that gives A, B, C and D with each step. */
#include <string.h>

#include "model/control/assembly.h"
#include "model/control/sparse_jacobian.h"
#include "support/entry.h"

/* The nodes of x and u, which are the columns, and of the next x and y, which are the rows. */
struct system {
	int x[HRPINN_MAX_STATES], u[PLANT_MAX_INPUTS];
	int next[HRPINN_MAX_STATES], y[PLANT_MAX_OUTPUTS];
	int states, inputs, outputs;
};

/* The state that holds what @source was @steps ago, at the end of a chain of such states. */
static int past_state(struct assembly *assembly, struct system *system, int source, int steps)
{
	struct graph *graph = &assembly->graph;
	const char *name = assembly->plant->input[graph->node[source].a].name;

	for (int k = 1; k <= steps; k++) {
		struct plant_signal like = {};
		int i = 0;

		while (i < system->states && system->next[i] != source)
			i++;
		if (i == HRPINN_MAX_STATES)
			return fail(
				E2BIG,
				"with the past values of %s there are more than %d states; take a longer step",
				name, HRPINN_MAX_STATES);
		if (i == system->states) {
			snprintf(like.name, sizeof(like.name), "%.20s[-%d]", name, k % 10000);
			system->x[i] = assembly_state(assembly, &like, GRAPH_ZERO, false);
			system->next[system->states++] = source;
		}
		source = system->x[i];
	}
	return source;
}

/* A step is a function of its state and input only once the delay lines are states too. */
static int unroll_delays(struct assembly *assembly, struct system *system, int *next, int count)
{
	struct graph *graph = &assembly->graph;
	int nodes = graph->nodes;
	int *moved __autofree = NEW(int, nodes);
	bool *used __autofree = NEW(bool, nodes);

	for (int i = 0; i < count + system->outputs; i++)
		used[i < count ? next[i] : system->y[i - count]] = true;
	expr_mark_operands(graph->node, nodes, used);
	for (int n = 0; n < nodes; n++) {
		struct expr node = graph->node[n];
		int lag, oldest;

		if (!used[n])
			continue;
		for (int k = 0; k < expr_operands(node.kind); k++)
			node.operand[k] = moved[node.operand[k]];
		if (node.kind != EXPR_PAST) {
			moved[n] = graph_intern(graph, node);
			continue;
		}
		if (graph->node[node.b].kind != EXPR_INPUT)
			return fail(EINVAL, "only a delayed input can be part of the Jacobians");
		oldest = (int)(graph_is_constant(graph, node.a) ? graph->node[node.a].value :
								  node.value);
		moved[n] = past_state(assembly, system, node.b, oldest);
		if (moved[n] < 0)
			return moved[n];
		for (lag = oldest - 1; lag >= 0; lag--)
			moved[n] = graph_select(graph, graph_above(graph, node.a, lag), moved[n],
						past_state(assembly, system, node.b, lag));
	}
	for (int i = 0; i < count; i++)
		next[i] = moved[next[i]];
	for (int j = 0; j < system->outputs; j++)
		system->y[j] = moved[system->y[j]];
	return 0;
}

static void add_entries(struct assembly *assembly, const struct system *system)
{
	int column[HRPINN_MAX_STATES + PLANT_MAX_INPUTS],
		row[HRPINN_MAX_STATES + PLANT_MAX_OUTPUTS];
	int n = system->states, columns = n + system->inputs;
	const struct differentiation what = {
		.y = row,
		.rows = n + system->outputs,
		.x = column,
		.count = columns,
		.columns = columns,
	};
	int *entry __autofree = NULL;

	for (int k = 0; k < columns; k++)
		column[k] = k < n ? system->x[k] : system->u[k - n];
	for (int i = 0; i < what.rows; i++)
		row[i] = i < n ? system->next[i] : system->y[i - n];
	entry = sparse_jacobian(&assembly->graph, &what);
	for (int i = 0; i < what.rows; i++) {
		for (int k = 0; k < columns; k++) {
			char name[HRPINN_SIGNAL_NAME_SIZE];

			if (entry[i * columns + k] == GRAPH_ZERO)
				continue;
			snprintf(name, sizeof(name), "%c[%d,%d]", "ABCD"[2 * (i >= n) + (k >= n)],
				 i < n ? i : i - n, k < n ? k : k - n);
			assembly_output(assembly, name, "", entry[i * columns + k],
					HRPINN_SIGNAL_JACOBIAN);
		}
	}
}

struct hrpinn_model *hrpinn_model_with_jacobians(const struct hrpinn_model *model)
{
	const struct plant *plant = model->model->plant;
	int start[PLANT_MAX_STATES], next[PLANT_MAX_STATES];
	struct plant_binding binding;
	struct system system = {};
	struct part *part;
	ASSEMBLY(assembly);

	LIBRARY_ENTRY(NULL);
	if (need_described_plant(model))
		return NULL;
	assembly_init(&assembly, plant->step);
	part = assembly_part(&assembly, model->model);
	part_keep_tunables(&assembly, part, NULL);
	binding = part_binding(&assembly, part, system.x, system.u);
	plant_emit_start(&binding, start);
	for (int i = 0; i < plant->states; i++)
		system.x[system.states++] =
			assembly_state(&assembly, &plant->state[i], start[i], false);
	for (int i = 0; i < plant->inputs; i++)
		system.u[system.inputs++] = assembly_input(&assembly, plant->input[i].name, 0);
	system.outputs = plant->outputs;
	plant_emit_step(&binding, next);
	plant_emit_outputs(&binding, system.y);
	part_watch_range(part, &binding);
	if (plant->lines && unroll_delays(&assembly, &system, next, plant->states))
		return NULL;
	memcpy(system.next, next, plant->states * sizeof(*next));

	for (int i = 0; i < system.states; i++)
		assembly_next(&assembly, system.x[i], system.next[i]);
	for (int j = 0; j < plant->outputs; j++)
		assembly_output(&assembly, plant->output[j].name, "", system.y[j], 0);
	add_entries(&assembly, &system);
	return assembly_finish(&assembly, model->origin);
}
