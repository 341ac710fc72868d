/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Puts a derived model together: a plant whose states are all discrete, and whose equations are
 * the unrolled steps of other models and whatever is computed from them. The ordinary compiler
 * makes one program of it, so neither it nor the kernel knows of filters or controllers.
 */
#ifndef HRPINN_CONTROL_ASSEMBLY_H
#define HRPINN_CONTROL_ASSEMBLY_H

#include "model/control/select.h"
#include "model/plant/step.h"

#define ASSEMBLY_MAX_PARTS 3 /* a model, its controller and a simulated plant */

/* A model whose equations are used. */
struct part {
	const struct model *model;
	int net; /* the index of its calls, until the networks are joined */
	int *parameter; /* nodes */
	int *feature; /* nodes that are checked against the trained range; NULL for none */
};

/* Signals may be added in any order. A name that is taken twice fails the assembly at its end. */
struct assembly {
	struct graph graph;
	struct plant *plant;
	struct part part[ASSEMBLY_MAX_PARTS];
	int parts;
	int started; /* see assembly_started() */
};

void assembly_init(struct assembly *assembly, double step);
void assembly_release(struct assembly *assembly);

#define ASSEMBLY(name) struct assembly name __attribute__((cleanup(assembly_release))) = {}

/* Borrows @model. Its parameters are fixed. */
struct part *assembly_part(struct assembly *assembly, const struct model *model);
/* Makes its tunable parameters the result's, but for those in @except, which may be NULL. */
void part_keep_tunables(struct assembly *assembly, struct part *part,
			const struct selection *except);
struct plant_binding part_binding(struct assembly *assembly, const struct part *part,
				  const int *state, const int *input);
/* Has the result report when @part's network leaves its trained range at @binding. */
void part_watch_range(struct part *part, const struct plant_binding *binding);

/* These give the node that stands for the new signal. */
int assembly_input(struct assembly *assembly, const char *name, unsigned int flags);
int assembly_tunable(struct assembly *assembly, const struct plant_parameter *parameter);
/* With the name and limits of @like. It starts at the node @start. */
int assembly_state(struct assembly *assembly, const struct plant_signal *like, int start,
		   bool hidden);
/* A hidden state without a name. */
int assembly_memory(struct assembly *assembly, double start);
/* 0 in the first step, and 1 from then on. */
int assembly_started(struct assembly *assembly);

/* @state, a node that one of the above gave, takes the value @next in each step. */
void assembly_next(struct assembly *assembly, int state, int next);
/* An output named @stem and @suffix. A long stem is cut short. */
void assembly_output(struct assembly *assembly, const char *stem, const char *suffix, int node,
		     unsigned int flags);

/* Gives the model, named after @origin; or NULL. The assembly still has to be released. */
struct hrpinn_model *assembly_finish(struct assembly *assembly, const char *origin);

static inline int graph_select(struct graph *graph, int condition, int yes, int no)
{
	return graph_ternary(graph, EXPR_SELECT, condition, yes, no);
}

/* 1 if @node is above @level, else 0. */
static inline int graph_above(struct graph *graph, int node, double level)
{
	return graph_binary(graph, EXPR_LESS, graph_constant(graph, level), node);
}

/* @sum + @a @b */
static inline int graph_add_product(struct graph *graph, int sum, int a, int b)
{
	return graph_add(graph, sum, graph_mul(graph, a, b));
}

#endif /* HRPINN_CONTROL_ASSEMBLY_H */
