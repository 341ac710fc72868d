// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "model/net/packing.h"

int layer_parts(const struct layer *layer, struct part part[2])
{
	int bases = layer_bases(layer);

	part[0] = (struct part){ layer, "weight", 0, bases };
	part[1] = (struct part){ layer, "base_weight", bases, 1 };
	return (bases > 0) + (bases < layer->terms);
}

size_t part_count(const struct part *part)
{
	return (size_t)part->layer->in * part->terms * part->layer->out;
}

size_t part_weight(const struct part *part, size_t k)
{
	size_t each = (size_t)part->terms * part->layer->out;

	return layer_weight(part->layer, (int)(k / each), part->first, 0) + k % each;
}

size_t packing_size(const struct net *net)
{
	return sizeof(struct packing) + net->weights * sizeof(float);
}

static void fit_scales(struct packing *packing, const struct part *part, const double *weight)
{
	double *largest __autofree = NEW(double, part_count(part));
	int top = (1 << (packing->bits - 1)) - 1;

	for (size_t k = 0; k < part_count(part); k++) {
		double *of = &largest[packing_group(packing, part, k)];

		*of = fmax(*of, fabs(weight[part_weight(part, k)]));
	}
	for (size_t k = 0; k < part_count(part); k++)
		packing->scale[part_weight(part, k)] = (float)fmax(
			largest[packing_group(packing, part, k)] / top, PACKING_MIN_SCALE);
}

struct packing *packing_create(const struct net *net, int bits, bool per_tensor)
{
	struct packing *packing = xcalloc(1, packing_size(net));
	struct part part[2];

	packing->bits = bits;
	packing->per_tensor = per_tensor;
	for (int l = 0; l < net->layers; l++)
		for (int p = 0, parts = layer_parts(&net->layer[l], part); p < parts; p++)
			fit_scales(packing, &part[p], net->weight);
	return packing;
}

bool packing_holds(const struct packing *packing, const struct net *net)
{
	return packing && packing->digest == net_digest(net);
}

void packing_groups(const struct packing *packing, const struct part *part, size_t *in, size_t *out)
{
	*in = packing->per_tensor || part->terms == 1 ? 1 : part->layer->in;
	*out = packing->per_tensor ? 1 : part->layer->out;
}

size_t packing_group(const struct packing *packing, const struct part *part, size_t k)
{
	size_t in, out;

	packing_groups(packing, part, &in, &out);
	return k / part->terms / part->layer->out % in * out + k % out;
}

void packing_round(const struct packing *packing, double *weight, size_t count)
{
	for (size_t k = 0; k < count; k++)
		weight[k] = packing_nearest(packing, k, weight[k]);
}

size_t packing_bytes(const struct packing *packing, const struct net *net)
{
	size_t floats = net->weights, bytes = 0, in, out;
	struct part part[2];

	for (int l = 0; packing && l < net->layers; l++) {
		for (int p = 0, parts = layer_parts(&net->layer[l], part); p < parts; p++) {
			packing_groups(packing, &part[p], &in, &out);
			floats = floats + in * out - part_count(&part[p]);
			bytes += howmany(part_count(&part[p]) * packing->bits, 8);
		}
	}
	return bytes + floats * sizeof(float);
}

int nearest_code(double value, int bits)
{
	int half = 1 << (bits - 1);

	return (int)fmin(fmax(round(value), -half), half - 1);
}
