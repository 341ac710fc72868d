// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <limits.h>

#include "model/compile/forest.h"

#define CANDIDATES 24 /* edges that are tried for a split */

/* The parts of polygons in a cell or below a split. It owns only those that it had to cut. */
struct heap {
	struct polygon *polygon;
	size_t count;
	struct vertex **cut;
	size_t cuts;
};

static void heap_release(struct heap *heap)
{
	for (size_t k = 0; k < heap->cuts; k++)
		free(heap->cut[k]);
	free(heap->cut);
	free(heap->polygon);
}

static void divide(const struct heap *heap, const struct line *line, struct heap part[2])
{
	for (int k = 0; k < 2; k++)
		part[k] = (struct heap){
			.polygon = xreallocarray(NULL, heap->count + 1, sizeof(struct polygon)),
		};
	for (const struct polygon *p = heap->polygon; p < heap->polygon + heap->count; p++) {
		enum side side = polygon_side(p, line);
		struct polygon half[2];

		if (side != SIDE_BOTH) {
			struct heap *to = &part[side == SIDE_POSITIVE];

			to->polygon[to->count++] = *p;
			continue;
		}
		polygon_split(p, line, false, half);
		for (int k = 0; k < 2; k++) {
			part[k].polygon[part[k].count++] = half[k];
			*APPEND(part[k].cut, part[k].cuts) = half[k].vertex;
		}
	}
}

/* Lower for a line that leaves fewer polygons on its fuller side; LONG_MAX if one side is empty. */
static long imbalance(const struct heap *heap, const struct line *line)
{
	long on[SIDE_BOTH + 1] = { 0 };

	for (size_t k = 0; k < heap->count; k++)
		on[polygon_side(&heap->polygon[k], line)]++;
	if (!on[SIDE_NEGATIVE] || !on[SIDE_POSITIVE])
		return on[SIDE_BOTH] && on[SIDE_BOTH] < (long)heap->count ? LONG_MAX / 2 : LONG_MAX;
	return 2 * MAX(on[SIDE_NEGATIVE], on[SIDE_POSITIVE]) + 3 * on[SIDE_BOTH];
}

/* The best of some edges, or of all if those part nothing; NULL if one region fills the heap. */
static const struct line *choose_line(const struct heap *heap)
{
	const struct line *best = NULL;
	long least = LONG_MAX;
	size_t same = 1;
	int tried = 0;

	while (same < heap->count && heap->polygon[same].region == heap->polygon->region)
		same++;
	for (size_t k = 0; same < heap->count && k < heap->count; k++) {
		/* A prime stride visits every polygon, spread over the heap. */
		const struct polygon *polygon = &heap->polygon[k * 65537 % heap->count];

		for (int v = 0; v < polygon->count; v++) {
			const struct line *edge = &polygon->vertex[v].edge;
			long score;

			if (edge->a == 0 && edge->b == 0)
				continue;
			score = imbalance(heap, edge);
			tried++;
			if (score < least) {
				least = score;
				best = edge;
			}
		}
		if (tried >= CANDIDATES && least < LONG_MAX / 2)
			break;
	}
	return best;
}

static bool is_overgrown(const struct forest *forest)
{
	return forest->splits > forest->most || forest->levels > HRPINN_MAX_LEVELS;
}

/* A heap is empty only where its parent's was a sliver, so @nearby is a region that will do. */
static int grow_tree(struct forest *forest, const struct heap *heap, int level, int nearby)
{
	const struct line *line = is_overgrown(forest) ? NULL : choose_line(heap);
	int number = (int)forest->splits;
	struct heap part[2];

	if (heap->count)
		nearby = heap->polygon->region;
	if (!line)
		return ~nearby;
	*APPEND(forest->split, forest->splits) = (struct split){ .line = *line, .level = level };
	forest->levels = MAX(forest->levels, level + 1);
	divide(heap, line, part);
	for (int k = 0; k < 2; k++) {
		int child = grow_tree(forest, &part[k], level + 1, nearby);

		forest->split[number].child[k] = child;
		heap_release(&part[k]);
	}
	return number;
}

struct cells {
	int first[2], count[2];
};

static void share_out(struct forest *forest, const struct heap *heap, struct cells cells)
{
	int axis = cells.count[1] > cells.count[0], low = cells.count[axis] / 2;
	double border = forest->border[axis] + (cells.first[axis] + low - 1) * forest->width[axis];
	const struct line line = { !axis, axis, -border };
	struct cells upper = cells;
	struct heap part[2];

	if (!low) {
		forest->root[cells.first[0] * forest->cells + cells.first[1]] =
			grow_tree(forest, heap, 0, 0);
		return;
	}
	cells.count[axis] = low;
	upper.first[axis] += low;
	upper.count[axis] -= low;
	divide(heap, &line, part);
	for (int k = 0; k < 2; k++) {
		if (!is_overgrown(forest))
			share_out(forest, &part[k], k ? upper : cells);
		heap_release(&part[k]);
	}
}

bool forest_grow(struct forest *forest, const struct affine_map *map)
{
	const struct heap all = { .polygon = map->polygon, .count = map->polygons };

	forest->root = NEW(int, (size_t)forest->cells * forest->cells);
	share_out(forest, &all, (struct cells){ .count = { forest->cells, forest->cells } });
	return !is_overgrown(forest);
}
