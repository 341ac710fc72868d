/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Weights as small integers times a scale that a group of them shares. */
#ifndef HRPINN_PACKING_H
#define HRPINN_PACKING_H

#include "model/net/net.h"

#define PACKING_MIN_BITS 2
#define PACKING_MAX_BITS 16
#define PACKING_MIN_SCALE 1e-12

/*
 * The weights of a layer's edges are up to two tensors, each [in][terms][out]: that of the bases
 * and that of the base path. Biases, extras and knots are never quantised.
 */
struct part {
	const struct layer *layer;
	const char *name;
	int first, terms;
};

/* Returns how many there are. */
int layer_parts(const struct layer *layer, struct part part[2]);
size_t part_count(const struct part *part);
/* Where its weight number @k stands among the net's. */
size_t part_weight(const struct part *part, size_t k);

struct packing {
	int bits;
	bool per_tensor; /* or else a scale for each edge's bases, and for each row of the rest */
	uint64_t digest; /* of the net that it describes */
	float scale[]; /* for each of the net's weights; 0 where it stays a float */
};

size_t packing_size(const struct net *net);
/* With scales that give each group's largest weight the largest code. The caller frees it. */
struct packing *packing_create(const struct net *net, int bits, bool per_tensor);
/* Whether @packing, which may be NULL, describes the present weights of @net. */
bool packing_holds(const struct packing *packing, const struct net *net);

/* The scales of @part are [*@in][1][*@out], where a 1 is shared along that axis. */
void packing_groups(const struct packing *packing, const struct part *part, size_t *in,
		    size_t *out);
/* Which of those scales weight number @k of @part has. */
size_t packing_group(const struct packing *packing, const struct part *part, size_t k);

/* Moves each of the net's weights to the nearest value that a code has. */
void packing_round(const struct packing *packing, double *weight, size_t count);
/* The bytes that the weights of @net take in a file, with their scales. @packing may be NULL. */
size_t packing_bytes(const struct packing *packing, const struct net *net);

/* The code of @bits bits nearest to @value, with ties away from zero. */
int nearest_code(double value, int bits);

static inline double packing_value(const struct packing *packing, size_t weight, int code)
{
	return (float)code * packing->scale[weight];
}

/* What weight number @weight can hold that is nearest to @value. */
static inline double packing_nearest(const struct packing *packing, size_t weight, double value)
{
	if (packing->scale[weight] == 0)
		return (float)value;
	return packing_value(packing, weight,
			     nearest_code(value / packing->scale[weight], packing->bits));
}

#endif /* HRPINN_PACKING_H */
