// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "train/api/shape.h"

const char *const *hrpinn_architectures(void)
{
	return architecture_names;
}

const char *const *hrpinn_activations(void)
{
	return activation_names;
}

static int choose(const char *what, const char *name, const char *const *names)
{
	int index = name_index(name, names);
	size_t count = 0;

	while (names[count])
		count++;
	return index >= 0 ? index :
			    fail(EDOM, "unknown %s \"%s\"; the nearest is \"%s\"", what, name,
				 nearest_name(name, names, count));
}

int shape_architecture(const struct hrpinn_network_options *options, enum architecture usual)
{
	return options->architecture ?
		       choose("architecture", options->architecture, architecture_names) :
		       (int)usual;
}

static int set_widths(struct net_shape *shape, const uint32_t *width, uint32_t count)
{
	uint32_t in = shape->width[0], out = shape->width[shape->depth];

	if (count >= 3 && width[0] == in && width[count - 1] == out) {
		width++;
		count -= 2;
	}
	if (count >= NET_MAX_DEPTH)
		return fail(EDOM, "widths: found %u hidden layers, expected at most %d", count,
			    NET_MAX_DEPTH - 1);
	shape->depth = 0;
	for (uint32_t i = 0; i < count; i++) {
		if (width[i] < 1 || width[i] > NET_MAX_WIDTH)
			return fail(EDOM, "widths: found %u, expected a whole number from 1 to %d",
				    width[i], NET_MAX_WIDTH);
		shape->width[++shape->depth] = (int)width[i];
	}
	shape->width[++shape->depth] = (int)out;
	return 0;
}

int shape_apply(struct net_shape *shape, const struct hrpinn_network_options *options)
{
	int activation = options->activation ?
				 choose("activation", options->activation, activation_names) :
				 ACT_NONE;

	if (activation < 0)
		return activation;
	if (activation && shape->architecture != ARCH_MLP)
		return fail(EDOM, "an activation is for the architecture mlp");
	if (options->grid && shape->architecture == ARCH_MLP)
		return fail(EDOM, "a grid is not for the architecture mlp");
	if (options->order && shape->architecture != ARCH_KAN)
		return fail(EDOM, "an order is for the architecture kan");
	if (options->grid > NET_MAX_GRID || options->order > NET_MAX_ORDER)
		return fail(EDOM, "expected a grid of at most %d and an order of at most %d",
			    NET_MAX_GRID, NET_MAX_ORDER);
	shape->activation = activation ?: (int)shape->activation;
	shape->order = (int)options->order ?: shape->order;
	/* Gaussians keep their overlap. */
	if (options->grid && shape->sigma)
		shape->sigma *= (double)(shape->grid - 1) / MAX(options->grid - 1, 1);
	shape->grid = (int)options->grid ?: shape->grid;
	return options->width_count ? set_widths(shape, options->widths, options->width_count) : 0;
}
