/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the importers share. A draft is a layer with weights of its own, before it joins a net. */
#ifndef HRPINN_DRAFT_H
#define HRPINN_DRAFT_H

#include <string.h>

#include "model/import/import.h"

struct draft {
	struct layer layer;
	double *weight;
};

/* A size from a file as an int: one that is out of range stays out of range. */
static inline int draft_size(size_t size)
{
	return (int)MIN(size, INT_MAX / 4);
}

static inline double *draft_weight(const struct draft *draft, int i, int t, int j)
{
	return &draft->weight[layer_weight(&draft->layer, i, t, j)];
}

/* Checks @draft->layer, and gives it room for knots and weights, all zero. */
int draft_start(struct draft *draft);
/* The same for a layer that passes @width values on, each with a weight and a bias of its own. */
int draft_start_diagonal(struct draft *draft, int width);
void draft_release(struct draft *draft);
/* Follows output @j of a layer of edges that has biases and no activation by scale y + shift. */
void draft_rescale(struct draft *draft, int j, double scale, double shift);
struct net *drafts_assemble(const struct draft *draft, int count, const struct wiring *wiring);

/* libraries.c: one PyTorch module of a state dict. It becomes one or two layers. */
struct module {
	char *stem; /* of its tensors' names, with the last dot */
	const struct library *library;
	struct draft draft[2];
	int drafts;
	enum activation activation; /* that follows it */
};

#define MAX_MODULES 64

struct state_dict {
	struct import *import;
	const struct safetensors *file;
	size_t arities_used;
};

enum role {
	ROLE_KAN,
	ROLE_LINEAR,
	ROLE_NORM, /* a LayerNorm or a GroupNorm */
	ROLE_BATCH_NORM,
};

/* A module of this library has a tensor whose name ends in @key, of this @rank. */
struct library {
	const char *name, *key;
	int rank;
	enum role role;
	int (*read)(struct state_dict *dict, struct module *module, const struct tensor *key);
};

/* Ends in {}. A tensor that an earlier entry's module has read is no key of a later one. */
extern const struct library libraries[];

/* order.c: puts @module in the order of the forward pass, or as @given says. */
int modules_order(struct module *module, int count, const char *given);
/* Its number in a Sequential, or -1. */
long module_place(const struct module *module);
/* How many places a Sequential leaves out between two of its modules, or -1 if they are in none. */
long modules_gap(const struct module *before, const struct module *after);

static inline int module_name_length(const struct module *module)
{
	return MAX((int)strlen(module->stem) - 1, 0);
}

static inline bool module_is_norm(const struct module *module)
{
	return module->library->role == ROLE_NORM || module->library->role == ROLE_BATCH_NORM;
}

/* activations.c: sets those that follow each module. Gives the one before the first, or fails. */
int modules_activate(struct import *import, struct module *module, int count);
/* stack.c: the network of @count modules, after @first. */
struct net *modules_stack(struct import *import, struct module *module, int count,
			  enum activation first);

struct statistics {
	struct tensor *mean, *spread; /* a variance if its name says so, and else a deviation */
	double epsilon; /* is added to the spread */
};

#define MAX_STATISTICS 4

/* With an option that names any, @pair is the inputs' and the outputs', and either may be empty. */
struct buffers {
	struct statistics pair[MAX_STATISTICS];
	int pairs;
	bool named;
};

/* statistics.c: finds buffers of means and deviations, and marks them as used. */
int buffers_find(const struct import *import, const struct safetensors *file,
		 struct buffers *buffers);
/* Makes them the scaling of @model. */
int buffers_apply(struct import *import, struct buffers *buffers, struct model *model);

#endif /* HRPINN_DRAFT_H */
