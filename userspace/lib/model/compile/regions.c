// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Makes the regions op of a network of ramps: exact, and over the whole plane. */
#include <math.h>

#include "model/compile/forest.h"
#include "model/compile/plane.h"

#define REACH 1.4
#define CELLS_PER_ROOT 0.9 /* along an axis, for the square root of the number of regions */
#define ATTEMPTS 4

/* From the coordinates of the trained box to the registers'. */
static struct line in_registers(const struct subject *subject, const struct line *line)
{
	double a = line->a / subject->half[0], b = line->b / subject->half[1];

	return (struct line){ a, b, line->c - a * subject->middle[0] - b * subject->middle[1] };
}

static void put_plane(struct hrpinn_plane *plane, double a, double b, double c)
{
	plane->a = float_word(a);
	plane->b = float_word(b);
	plane->c = float_word(c);
}

/* Splits are stored by level, at @place[split]. The leaves follow them. */
static __u16 plane_of(const struct forest *forest, const int *place, int outputs, int tree)
{
	return tree < 0 ? (int)forest->splits + ~tree * outputs : place[tree];
}

static void pack(const struct subject *subject, const struct affine_map *map,
		 const struct forest *forest, struct node *node)
{
	size_t cells = (size_t)forest->cells * forest->cells,
	       leaves = map->regions * node->op.outputs;
	int *place __autofree = NEW(int, forest->splits + 1), next = 0;
	struct hrpinn_regions *table;
	struct hrpinn_plane *plane;
	__u16 *root;

	node->op.size = sizeof(*table) + (forest->splits + leaves) * sizeof(*plane) +
			cells * sizeof(*root);
	table = xcalloc(1, node->op.size);
	node->data = table;
	table->planes = forest->splits + leaves;
	table->levels = forest->levels;
	plane = (struct hrpinn_plane *)(table + 1);
	root = (__u16 *)(plane + table->planes);

	for (int level = 0; level < forest->levels; level++) {
		for (size_t s = 0; s < forest->splits; s++)
			if (forest->split[s].level == level)
				place[s] = next++;
		table->level_start[level + 1] = next;
	}
	for (size_t s = 0; s < forest->splits; s++) {
		const struct split *split = &forest->split[s];
		struct line line = in_registers(subject, &split->line);
		double size = fabs(split->line.a) + fabs(split->line.b) + fabs(split->line.c);

		put_plane(&plane[place[s]], -line.a / size, line.b / size, -line.c / size);
		for (int k = 0; k < 2; k++)
			plane[place[s]].child[k] =
				plane_of(forest, place, node->op.outputs, split->child[k]);
	}
	for (size_t k = 0; k < leaves; k++) {
		struct line line = in_registers(subject, &map->output[k]);

		put_plane(&plane[forest->splits + k], line.a, line.b, line.c);
	}
	for (size_t cell = 0; cell < cells; cell++)
		root[cell] = plane_of(forest, place, node->op.outputs, forest->root[cell]);
}

static void try_grid(const struct subject *subject, const struct affine_map *map, size_t budget,
		     int cells, struct node *node)
{
	size_t leaves = map->regions * subject->net->out;
	size_t grid = sizeof(struct hrpinn_regions) + sizeof(__u16) * cells * cells;
	size_t planes = MIN((budget - MIN(grid, budget)) / sizeof(struct hrpinn_plane), UINT16_MAX);
	struct forest forest = { .cells = cells, .most = planes - leaves };
	struct axis axis[2];

	if (leaves > planes)
		return;
	plane_grid(subject, REACH, cells, axis, &node->op);
	for (int i = 0; i < 2; i++) {
		forest.border[i] = (axis_position(&axis[i], 1) - subject->middle[i]) /
				   subject->half[i];
		forest.width[i] = 1 / (axis[i].scale * subject->half[i]);
	}
	if (forest_grow(&forest, map))
		pack(subject, map, &forest, node);
	free(forest.root);
	free(forest.split);
}

bool regions_build(const struct subject *subject, size_t budget, struct node *node)
{
	/* Each region takes its leaf and at least one split. */
	size_t most = MIN(budget / sizeof(struct hrpinn_plane), UINT16_MAX) /
		      (1 + subject->net->out);
	struct affine_map map;
	int cells;

	if (!affine_map_find(subject, most, &map))
		return false;
	*node = (struct node){ .op.code = HRPINN_OP_REGIONS };
	cells = 16 + (int)(CELLS_PER_ROOT * sqrt((double)map.regions));
	for (int attempt = 0; attempt < ATTEMPTS && !node->data; attempt++, cells = cells * 3 / 5)
		try_grid(subject, &map, budget, cells, node);
	affine_map_release(&map);
	return node->data;
}
