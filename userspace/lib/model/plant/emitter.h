/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Copies a plant's equations into a graph, once for each moment at which a step needs them. */
#ifndef HRPINN_PLANT_EMITTER_H
#define HRPINN_PLANT_EMITTER_H

#include "model/plant/step.h"

/* Times are nodes, in steps since the step's start. */
struct moment {
	const int *state;
	int time;
	int from, length; /* the substep, over which a held input's delay is averaged */
};

/* A binding with nothing left out. */
struct emitter {
	struct graph *graph;
	const struct plant *plant;
	int net;
	int *state, *input, *next_input, *parameter;
	int *array; /* the graph's index for each of the plant's arrays */

	const struct expr *node; /* the plant's nodes, or a copy of them with more */
	int nodes;
	int *feature; /* which of those the network sees */
	int *first_pivot; /* unless NULL, for each node: what it divided by when first copied */
};

void emitter_init(struct emitter *emitter, const struct plant_binding *binding);
void emitter_release(struct emitter *emitter);
/* Sets @value[i] to a copy of the emitter's node @root[i]. They may be one array. */
void emit(const struct emitter *emitter, const struct moment *moment, const int *root, int count,
	  int *value);
/* @x, held within the bounds of @state if it has any. */
int emit_bound(struct graph *graph, const struct plant_signal *state, int x);

/* delay.c: @input, the node @seconds before @moment. */
int emit_delay(const struct emitter *emitter, const struct moment *moment, int input, int seconds);

/* implicit.c */
struct implicit;

struct implicit *implicit_create(const struct plant *plant);
void implicit_free(struct implicit *implicit);
/* Sets @next to the states after the substep that begins at @start. */
void implicit_emit(const struct implicit *implicit, const struct emitter *emitter,
		   const struct moment *start, int *next);

#endif /* HRPINN_PLANT_EMITTER_H */
