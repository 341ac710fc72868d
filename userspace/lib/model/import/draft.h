/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the importers share. A draft is a layer with weights of its own, before it joins a net. */
#ifndef HRPINN_DRAFT_H
#define HRPINN_DRAFT_H

#include <string.h>

#include "model/format/safetensors.h"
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
void draft_release(struct draft *draft);
/* Follows output @j of a layer that has biases and no activation by scale y + shift. */
void draft_rescale(struct draft *draft, int j, double scale, double shift);
struct net *drafts_assemble(const struct draft *draft, int count);

/* libraries.c: one PyTorch module of a state dict. It becomes one or two layers. */
struct module {
	char *stem; /* of its tensors' names, with the last dot */
	const struct library *library;
	struct draft draft[2];
	int drafts;
};

struct state_dict {
	struct import *import;
	const struct safetensors *file;
	int arities_used;
};

/* A module of this library has a tensor whose name ends in @key, of this @rank. */
struct library {
	const char *name, *key;
	int rank;
	int (*read)(struct state_dict *dict, struct module *module, const struct tensor *key);
};

/* Ends in {}. A tensor that an earlier entry's module has read is no key of a later one. */
extern const struct library libraries[];

/* order.c: puts @module in the order of the forward pass, or as @given says. */
int modules_order(struct module *module, int count, const char *given);
/* How many places a Sequential leaves out between two of its modules, or -1 if they are in none. */
long modules_gap(const struct module *before, const struct module *after);

static inline int module_name_length(const struct module *module)
{
	return MAX((int)strlen(module->stem) - 1, 0);
}

struct net *state_dict_import(struct import *import, const struct safetensors *file);
struct net *onnx_import(struct import *import, const uint8_t *data, size_t size);

#endif /* HRPINN_DRAFT_H */
