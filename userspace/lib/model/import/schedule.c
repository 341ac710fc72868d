// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Gathers the units of a sketch into layers. */
#include <math.h>

#include "model/import/draft.h"
#include "model/import/sketch.h"

#define FEW_OPERANDS 4 /* a sum of more is taken for a row of a matrix */
#define DENSE_SHARE 0.25 /* of a matrix's entries that make it worth storing whole */

struct schedule {
	struct sketch *sketch;
	int *readers; /* of each unit, among those that the outputs need */
	int *value; /* of each unit in the net, or -1 */
	int *column; /* scratch: of each unit in a dense layer, plus 1 */
	int values;
	struct draft *draft;
	int drafts;
};

static struct operand_term *terms_of(const struct sketch *sketch, const struct unit *unit)
{
	return sketch->term + unit->first;
}

static void count_readers(struct schedule *schedule)
{
	const struct sketch *sketch = schedule->sketch;

	for (size_t u = sketch->units; u--;) {
		const struct unit *unit = &sketch->unit[u];

		if (!schedule->readers[u])
			continue;
		/* A norm gives all its outputs or none. Its first one stands for the others. */
		if (unit->operands && unit->place)
			schedule->readers[u - unit->place]++;
		for (int k = 0; !unit->place && k < unit->operands; k++)
			schedule->readers[terms_of(sketch, unit)[k].unit]++;
	}
	for (size_t u = 0; u < sketch->units; u++)
		if (sketch->unit[u].operands && sketch->unit[u].place)
			schedule->readers[u] += !!schedule->readers[u - sketch->unit[u].place];
}

/* Turns a plain sum that has one reader into offset + scale * itself, if unit @u is such a sum. */
static bool rescale(struct schedule *schedule, int u, double scale, double offset)
{
	struct unit *unit = &schedule->sketch->unit[u];

	if (unit->kind != LAYER_SUM || unit->activation || schedule->readers[u] != 1)
		return false;
	for (int k = 0; k < unit->operands; k++)
		terms_of(schedule->sketch, unit)[k].weight *= scale;
	unit->bias = offset + scale * unit->bias;
	return true;
}

/* A sum of one term, such as an activation, takes the place of the sum that only it reads. */
static void fuse(struct schedule *schedule)
{
	struct sketch *sketch = schedule->sketch;

	for (size_t u = 0; u < sketch->units; u++) {
		struct unit *unit = &sketch->unit[u];
		struct operand_term only;

		if (!schedule->readers[u] || unit->kind != LAYER_SUM || unit->operands != 1)
			continue;
		only = *terms_of(sketch, unit);
		if (!rescale(schedule, only.unit, only.weight, unit->bias))
			continue;
		unit->first = sketch->unit[only.unit].first;
		unit->operands = sketch->unit[only.unit].operands;
		unit->bias = sketch->unit[only.unit].bias;
		schedule->readers[only.unit] = 0;
	}
}

/* Tells apart the norms of one stage, and the rows of a batch that one matrix multiplies. */
static double family_of(const struct sketch *sketch, const struct unit *unit)
{
	if (unit->kind == LAYER_NORM)
		return (double)unit->first;
	return unit->kind == LAYER_SUM && unit->operands > FEW_OPERANDS ?
		       terms_of(sketch, unit)->unit :
		       -1;
}

static int compare_layers(const struct sketch *sketch, int a, int b)
{
	const struct unit *p = &sketch->unit[a], *q = &sketch->unit[b];
	const double difference[] = {
		p->stage - q->stage,	     p->depth - q->depth,
		(int)p->kind - (int)q->kind, (int)p->activation - (int)q->activation,
		p->slope - q->slope,	     family_of(sketch, p) - family_of(sketch, q)
	};

	for (size_t k = 0; k < ARRAY_SIZE(difference); k++)
		if (difference[k] < 0 || difference[k] > 0)
			return difference[k] < 0 ? -1 : 1;
	return 0;
}

static int by_layer(const void *a, const void *b, void *sketch)
{
	return compare_layers(sketch, *(const int *)a, *(const int *)b) ?:
		       *(const int *)a - *(const int *)b;
}

static int by_value(const void *a, const void *b, void *value)
{
	return ((const int *)value)[*(const int *)a] - ((const int *)value)[*(const int *)b];
}

/* Lists the units that @count units read, each once, and gives their number. */
static int list_sources(struct schedule *schedule, const int *member, int count, int *source)
{
	const struct sketch *sketch = schedule->sketch;
	int found = 0;

	for (int j = 0; j < count; j++) {
		const struct unit *unit = &sketch->unit[member[j]];

		for (int k = 0; k < unit->operands; k++) {
			int u = terms_of(sketch, unit)[k].unit;

			if (!schedule->column[u])
				source[found++] = u;
			schedule->column[u] = 1;
		}
	}
	for (int i = 0; i < found; i++)
		schedule->column[source[i]] = 0;
	qsort_r(source, found, sizeof(*source), by_value, schedule->value);
	return found;
}

static int fill_dense(struct schedule *schedule, const int *member, const int *source,
		      struct draft *draft)
{
	const struct sketch *sketch = schedule->sketch;
	struct layer *layer = &draft->layer;

	if (draft_start(draft))
		return -EINVAL;
	layer->source = NEW(int, layer->in);
	for (int i = 0; i < layer->in; i++) {
		layer->source[i] = schedule->value[source[i]];
		schedule->column[source[i]] = i + 1;
	}
	for (int j = 0; j < layer->out; j++) {
		const struct unit *unit = &sketch->unit[member[j]];
		const struct operand_term *term = terms_of(sketch, unit);

		draft->weight[layer->bias + j] = unit->bias;
		for (int k = 0; k < unit->operands; k++)
			*draft_weight(draft, schedule->column[term[k].unit] - 1, 0, j) +=
				term[k].weight;
	}
	for (int i = 0; i < layer->in; i++)
		schedule->column[source[i]] = 0;
	return 0;
}

/* Any other layer reads its units' operands in turn; a norm's outputs share theirs. */
static int fill_in_turn(struct schedule *schedule, const int *member, struct draft *draft)
{
	const struct sketch *sketch = schedule->sketch;
	struct layer *layer = &draft->layer;
	double *extra;

	layer->factors = NEW(int, layer->out);
	for (int j = 0; j < layer->out; j++)
		layer->factors[j] = sketch->unit[member[j]].operands;
	if (draft_start(draft))
		return -EINVAL;
	layer->source = NEW(int, layer->in);
	extra = draft->weight + layer->extra;
	for (size_t k = 0; k < layer->extras; k++)
		extra[k] = 1;
	for (int j = 0, i = 0; j < layer->out; j++) {
		const struct unit *unit = &sketch->unit[member[j]];
		const struct operand_term *term = terms_of(sketch, unit);

		if (layer->has_bias)
			draft->weight[layer->bias + j] = unit->bias;
		if (unit->kind == LAYER_CLAMP) {
			extra[j] = unit->low;
			extra[layer->out + j] = unit->high;
		}
		for (int k = 0; !unit->place && k < unit->operands; k++, i++) {
			layer->source[i] = schedule->value[term[k].unit];
			if (unit->kind == LAYER_SUM)
				extra[i] = term[k].weight;
		}
	}
	return 0;
}

static int add_layer(struct schedule *schedule, const int *member, int count, int *source)
{
	const struct unit *unit = &schedule->sketch->unit[*member];
	struct draft *draft = APPEND(schedule->draft, schedule->drafts);
	struct layer *layer = &draft->layer;
	size_t operands = 0;
	int sources, ret;

	for (int j = 0; j < count; j++)
		if (!schedule->sketch->unit[member[j]].place)
			operands += schedule->sketch->unit[member[j]].operands;
	*draft = (struct draft){
		.layer = { unit->kind, draft_size(operands), count, unit->activation,
			   .has_bias = unit->kind != LAYER_CLAMP && unit->kind != LAYER_MAXIMUM }
	};
	*(unit->kind == LAYER_NORM ? &layer->epsilon : &layer->slope) = unit->slope;
	sources = unit->kind == LAYER_SUM ? list_sources(schedule, member, count, source) : 0;
	if (sources && (double)operands >= DENSE_SHARE * sources * count) {
		layer->kind = LAYER_DENSE;
		layer->in = sources;
		ret = fill_dense(schedule, member, source, draft);
	} else {
		ret = fill_in_turn(schedule, member, draft);
	}
	for (int j = 0; j < count; j++)
		schedule->value[member[j]] = schedule->values++;
	return ret ? fail_in(ret, "layer %d", schedule->drafts - 1) : 0;
}

static int add_layers(struct schedule *schedule)
{
	struct sketch *sketch = schedule->sketch;
	int *source __autofree = NEW(int, sketch->units);
	int *order __autofree = NEW(int, sketch->units);
	int count = 0, ret = 0;

	for (size_t u = 0; u < sketch->units; u++) {
		if (schedule->readers[u] && sketch->unit[u].operands)
			order[count++] = (int)u;
		else if (schedule->readers[u] && schedule->value[u] < 0)
			return fail(EINVAL, "the outputs depend on an input that was not chosen");
	}
	qsort_r(order, count, sizeof(*order), by_layer, sketch);
	for (int first = 0, end = 0; !ret && first < count; first = end) {
		while (end < count && !compare_layers(sketch, order[first], order[end]))
			end++;
		ret = schedule->drafts == NET_MAX_LAYERS ?
			      fail(EFBIG, "the graph has more than %d layers", NET_MAX_LAYERS) :
			      add_layer(schedule, order + first, end - first, source);
	}
	return ret;
}

/* Each output needs a unit that is computed: a constant reads @any input with a weight of zero. */
static struct element computed(struct sketch *sketch, struct element y, struct element any)
{
	struct element unit;

	if (!element_is_constant(y))
		return sketch->unit[y.unit].operands ? y : sketch_unit(sketch, y, ACT_NONE, 0);
	unit = sketch_dot(sketch, &any, 0, &(struct element){ -1, 0, 0 }, 0, 1);
	return element_affine(unit, 1, y.offset);
}

static struct model *assemble(struct schedule *schedule, const struct element *x, int in,
			      const struct element *y, int out)
{
	int *result __autofree = NEW(int, out);
	struct model *model;
	struct net *net;

	for (int j = 0; j < out; j++)
		result[j] = schedule->value[y[j].unit];
	net = drafts_assemble(schedule->draft, schedule->drafts,
			      &(struct wiring){ .in = in, .out = out, .result = result });
	model = net ? model_create(NULL, net) : NULL;
	for (int i = 0; model && i < in; i++) {
		const struct unit *unit = &schedule->sketch->unit[x[i].unit];

		model->in[i].scale = 1 / (unit->scale ?: 1);
		model->in[i].offset = 0 - unit->offset * model->in[i].scale;
	}
	for (int j = 0; model && j < out; j++) {
		model->out[j].scale = y[j].scale;
		model->out[j].offset = y[j].offset;
	}
	return model;
}

struct model *sketch_model(struct sketch *sketch, const struct element *x, size_t in,
			   const struct element *given, size_t out)
{
	struct schedule schedule = { .sketch = sketch, .values = (int)in };
	struct element *y __autofree = NEW(struct element, out);
	struct model *model = NULL;

	if (!in || in > NET_MAX_WIDTH || !out || out > NET_MAX_WIDTH) {
		hrpinn_error_set(
			EINVAL,
			"the network has %zu inputs and %zu outputs; expected 1 to %d of each", in,
			out, NET_MAX_WIDTH);
		return NULL;
	}
	sketch->stage++;
	for (size_t j = 0; j < out; j++)
		y[j] = computed(sketch, given[j], *x);
	if (sketch->full) {
		hrpinn_error_set(EFBIG, "the network is too large");
		return NULL;
	}
	schedule.readers = NEW(int, 3 * sketch->units);
	schedule.value = schedule.readers + sketch->units;
	schedule.column = schedule.value + sketch->units;
	memset(schedule.value, -1, sketch->units * sizeof(int));
	for (size_t i = 0; i < in; i++)
		schedule.value[x[i].unit] = (int)i;
	for (size_t j = 0; j < out; j++)
		schedule.readers[y[j].unit]++;
	count_readers(&schedule);
	fuse(&schedule);
	for (size_t j = 0; j < out; j++)
		if (rescale(&schedule, y[j].unit, y[j].scale, y[j].offset))
			y[j] = (struct element){ y[j].unit, 1, 0 };
	if (!add_layers(&schedule))
		model = assemble(&schedule, x, (int)in, y, (int)out);
	while (schedule.drafts--)
		draft_release(&schedule.draft[schedule.drafts]);
	free(schedule.draft);
	free(schedule.readers);
	return model;
}
