// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "model/quant/packing.h"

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

struct packing *packing_create(const struct net *net, int bits, bool per_tensor)
{
	struct packing *packing = xcalloc(1, packing_size(net));

	packing->bits = bits;
	packing->per_tensor = per_tensor;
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

int nearest_code(double value, int bits)
{
	int half = 1 << (bits - 1);

	return (int)fmin(fmax(round(value), -half), half - 1);
}
