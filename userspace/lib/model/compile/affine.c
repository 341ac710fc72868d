// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * On a polygon where all earlier neurons keep their signs, a layer's neurons
 * are lines. The polygon is cut by each in turn, and every part goes on to the
 * next layer.
 */
#include "model/compile/affine.h"

/* Multiply-adds for one search, which keeps a hopeless one under a second. */
#define MOST_WORK 3e8

struct search {
	const struct net *net;
	struct affine_map *map;
	size_t most;
	double work;
	struct line (*neuron)[NET_MAX_WIDTH]; /* of each layer, before the ramp */
	bool (*active)[NET_MAX_WIDTH];
	struct line output[NET_MAX_WIDTH];
	int *slot; /* a hash table of regions, each plus 1 */
	size_t slots;
};

static bool is_ramp(const struct layer *layer)
{
	return layer->activation == ACT_RELU || layer->activation == ACT_LEAKY_RELU;
}

/* Sets layer @l's neurons from @input, the lines of the layer before. */
static void find_neurons(struct search *search, int l, const struct line *input)
{
	const struct layer *layer = &search->net->layer[l];
	const double *weight = search->net->weight;
	struct line *neuron = search->neuron[l];

	for (int j = 0; j < layer->out; j++)
		neuron[j] = (struct line){ 0, 0, layer->has_bias ? weight[layer->bias + j] : 0 };
	for (int i = 0; i < layer->in; i++) {
		const double *w = weight + layer_weight(layer, i, 0, 0);
		double gain = !l || search->active[l - 1][i] ? 1 : layer[-1].slope;
		const struct line x = { gain * input[i].a, gain * input[i].b, gain * input[i].c };

		for (int j = 0; gain != 0 && j < layer->out; j++) {
			neuron[j].a += w[j] * x.a;
			neuron[j].b += w[j] * x.b;
			neuron[j].c += w[j] * x.c;
		}
	}
	search->work += layer->in * layer->out;
}

/* Polygons with the same outputs are one region, such as those that an axis parts. */
static int region_of(struct search *search, const struct line *output)
{
	struct affine_map *map = search->map;
	size_t out = search->net->out, size = out * sizeof(*output);
	size_t at = float_word(output->a) * 31ULL + float_word(output->b) + float_word(output->c);

	for (at %= search->slots; search->slot[at]; at = (at + 1) % search->slots)
		if (map->output &&
		    !memcmp(map->output + (search->slot[at] - 1) * out, output, size))
			return search->slot[at] - 1;
	map->output = array_grow(map->output, map->regions, size);
	memcpy(map->output + map->regions * out, output, size);
	search->slot[at] = (int)++map->regions;
	return search->slot[at] - 1;
}

static void add_polygon(struct search *search, struct polygon polygon)
{
	int l = search->net->layers - 1;
	struct line *output = search->output;

	for (int j = 0; j < search->net->out; j++) {
		double gain = search->active[l][j] ? 1 : search->net->layer[l].slope;
		const struct line *neuron = &search->neuron[l][j];

		output[j] = (struct line){ gain * neuron->a, gain * neuron->b, gain * neuron->c };
	}
	polygon.region = region_of(search, output);
	*APPEND(search->map->polygon, search->map->polygons) = polygon;
}

/* Takes over @polygon, on which the neurons before number @j of layer @l keep their signs. */
static bool cut(struct search *search, struct polygon polygon, int l, int j)
{
	const struct layer *layer = &search->net->layer[l];

	for (; j < layer->out; j++) {
		const struct line *line = &search->neuron[l][j];
		enum side side = is_ramp(layer) ? polygon_side(&polygon, line) : SIDE_POSITIVE;

		if (side == SIDE_BOTH) {
			struct polygon half[2];

			polygon_split(&polygon, line, true, half);
			free(polygon.vertex);
			polygon = half[1];
			search->active[l][j] = false;
			if (!cut(search, half[0], l, j + 1))
				break;
		}
		search->active[l][j] = side != SIDE_NEGATIVE;
	}
	if (j < layer->out || search->map->polygons >= search->most || search->work > MOST_WORK) {
		free(polygon.vertex);
		return false;
	}
	if (l + 1 == search->net->layers) {
		add_polygon(search, polygon);
		return true;
	}
	find_neurons(search, l + 1, search->neuron[l]);
	return cut(search, polygon, l + 1, 0);
}

bool affine_map_find(const struct subject *subject, size_t most, struct affine_map *map)
{
	const struct net *net = subject->net;
	struct search search = { net, map, most, .slots = 2 * most + 1 };
	struct line input[2] = { { subject->half[0] / subject->scale[0], 0, 0 },
				 { 0, subject->half[1] / subject->scale[1], 0 } };
	bool found = true;

	*map = (struct affine_map){ 0 };
	for (const struct layer *layer = net->layer; layer < net->layer + net->layers; layer++)
		if (!layer_is_linear(layer) || (layer->activation != ACT_NONE && !is_ramp(layer)))
			return false;
	search.neuron = xcalloc(net->layers, sizeof(*search.neuron));
	search.active = xcalloc(net->layers, sizeof(*search.active));
	search.slot = NEW(int, search.slots);
	for (int i = 0; i < 2; i++)
		input[i].c = (subject->middle[i] - subject->offset[i]) / subject->scale[i];
	find_neurons(&search, 0, input);
	for (int quadrant = 0; quadrant < 4 && found; quadrant++)
		found = cut(&search, polygon_quadrant(quadrant), 0, 0);
	free(search.neuron);
	free(search.active);
	free(search.slot);
	if (!found)
		affine_map_release(map);
	return found;
}

void affine_map_release(struct affine_map *map)
{
	for (size_t k = 0; k < map->polygons; k++)
		free(map->polygon[k].vertex);
	free(map->polygon);
	free(map->output);
}
