// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Gives virtual registers real ones, lays out the image and has it verified. */
#include "model/compile/code.h"
#include "module/engine/verify.h"

#define TOO_LARGE "the model is too large for a program: "

/* Blocks share registers when their lives do not overlap. Arrays are indexed by a block's first. */
struct allocation {
	const struct code *code;
	size_t *last_use; /* 1 + the number of an op */
	int *place; /* -1 until the block is written */
	size_t busy_until[HRPINN_MAX_REGISTERS];
	int registers;
};

static void find_last_uses(struct allocation *allocation)
{
	const struct code *code = allocation->code;

	for (size_t i = 0; i < code->nodes; i++) {
		const struct node *node = &code->node[i];
		const int *source;

		for (int k = node_sources(node, &source); k--;)
			allocation->last_use[code->block[source[k]]] = i + 1;
		if (node->op.outputs)
			allocation->last_use[code->block[node->dst]] = i + 1;
	}
	if (code->results)
		allocation->last_use[code->block[code->result]] = SIZE_MAX;
}

/* The first room that is free at op @now. Whole vectors are kept within cache lines. */
static int place_block(struct allocation *allocation, int block, size_t now)
{
	const struct code *code = allocation->code;
	int size = 1, align, first;

	while ((size_t)block + size < code->registers && code->block[block + size] == block)
		size++;
	align = size < HRPINN_LANES ? 1 : HRPINN_LANES;
	first = roundup(code->fixed, align);
	for (int at = first; at < first + size; at++) {
		if (at >= HRPINN_MAX_REGISTERS)
			return fail(E2BIG, TOO_LARGE "it needs more than %d registers",
				    HRPINN_MAX_REGISTERS);
		if (allocation->busy_until[at] > now)
			first = roundup(at + 1, align);
	}
	for (int at = first; at < first + size; at++)
		allocation->busy_until[at] = allocation->last_use[block];
	allocation->place[block] = first;
	allocation->registers = MAX(allocation->registers, first + size);
	return 0;
}

static __u16 real(const struct allocation *allocation, int reg)
{
	int block = allocation->code->block[reg];

	return allocation->place[block] + reg - block;
}

struct linker {
	struct hrpinn_op *op;
	const struct node **node; /* of each op */
	size_t ops, size;
};

/* An op that borrows its data is most often a few ops after one with the same. */
static void place_data(struct linker *linker, const struct node *node, struct hrpinn_op *op)
{
	for (size_t i = linker->ops; node->borrowed && i--;) {
		if (linker->node[i]->data == node->data) {
			op->same = i + 1;
			op->data = linker->op[i].data;
			return;
		}
	}
	op->data = roundup(linker->size, HRPINN_PROGRAM_ALIGN);
	linker->size = op->data + op->size;
}

static void add_op(struct linker *linker, const struct allocation *allocation,
		   const struct node *node)
{
	struct hrpinn_op op = node->op;
	__u16 *to = op.src;
	const int *source;

	if (op.code == HRPINN_OP_ADVANCE)
		to = (__u16 *)((char *)node->data + op.size) - op.inputs;
	for (int k = node_sources(node, &source); k--;)
		to[k] = real(allocation, source[k]);
	if (op.outputs)
		op.dst = real(allocation, node->dst);
	if (node->data)
		place_data(linker, node, &op);
	linker->node[linker->ops] = node;
	linker->op[linker->ops++] = op;
}

static int add_entry(struct linker *linker, struct hrpinn_header *header, const struct code *code,
		     __u32 *result)
{
	struct allocation *allocation __autofree = NEW(struct allocation, 1);
	size_t *last_use __autofree = NEW(size_t, code->registers + 1);
	int *place __autofree = NEW(int, code->registers + 1);

	allocation->code = code;
	allocation->last_use = last_use;
	allocation->place = place;
	for (size_t i = code->fixed; i < code->registers; i++)
		place[i] = -1;
	find_last_uses(allocation);

	for (size_t i = 0; i < code->nodes; i++) {
		const struct node *node = &code->node[i];

		if (node->op.outputs && place[code->block[node->dst]] < 0 &&
		    place_block(allocation, code->block[node->dst], i))
			return -E2BIG;
		add_op(linker, allocation, node);
	}
	if (code->results)
		*result = real(allocation, code->result);
	header->registers = MAX(header->registers, (__u32)allocation->registers);
	return 0;
}

static struct hrpinn_header *assemble(const struct linker *linker,
				      const struct hrpinn_header *header,
				      const struct hrpinn_signal *signals)
{
	size_t room = roundup(linker->size, HRPINN_PROGRAM_ALIGN);
	struct hrpinn_header *image = aligned_alloc(HRPINN_PROGRAM_ALIGN, room);
	char *ops;

	if (!image) {
		hrpinn_error_set(ENOMEM, "no memory for a program of %zu bytes", room);
		return NULL;
	}
	memset(image, 0, room);
	*image = *header;
	image->size = linker->size;
	ops = (char *)hrpinn_ops(image);
	memcpy(image + 1, signals, ops - (char *)(image + 1));
	memcpy(ops, linker->op, linker->ops * sizeof(*linker->op));
	for (size_t i = 0; i < linker->ops; i++)
		if (linker->node[i]->data && !linker->op[i].same)
			memcpy((char *)image + linker->op[i].data, linker->node[i]->data,
			       linker->op[i].size);
	return image;
}

static int link_ops(struct linker *linker, struct hrpinn_header *header, const struct code *entry)
{
	__u32 unused, *result[] = { &unused, &header->output_register, &header->range_register };

	header->magic = HRPINN_PROGRAM_MAGIC;
	header->version = HRPINN_PROGRAM_VERSION;
	header->registers = hrpinn_fixed_registers(header);
	for (int e = 0; e < HRPINN_ENTRIES; e++)
		header->ops[e] = entry[e].nodes;
	if (header->ops[0] + header->ops[1] + header->ops[2] > HRPINN_MAX_OPS)
		return fail(E2BIG, TOO_LARGE "it needs more than %d ops", HRPINN_MAX_OPS);
	linker->size = hrpinn_ops_end(header);
	for (int e = 0; e < HRPINN_ENTRIES; e++)
		if (add_entry(linker, header, &entry[e], result[e]))
			return -E2BIG;
	return 0;
}

struct hrpinn_header *code_link(const struct hrpinn_header *header,
				const struct hrpinn_signal *signals,
				const struct code entry[HRPINN_ENTRIES], unsigned int *step_cost)
{
	size_t ops = 1 + entry[0].nodes + entry[1].nodes + entry[2].nodes;
	const struct node **node __autofree = NEW(const struct node *, ops);
	struct hrpinn_op *op __autofree = NEW(struct hrpinn_op, ops);
	struct linker linker = { .op = op, .node = node };
	struct hrpinn_header filled = *header, *image;
	struct hrpinn_verdict verdict;

	if (link_ops(&linker, &filled, entry))
		return NULL;
	image = assemble(&linker, &filled, signals);
	if (!image)
		return NULL;
	if (!hrpinn_verify(image, image->size, &verdict)) {
		if (verdict.too_large)
			hrpinn_error_set(E2BIG, TOO_LARGE "%s", verdict.cause);
		else
			hrpinn_error_set(ERANGE, "the model does not fit single precision: %s",
					 verdict.cause);
		free(image);
		return NULL;
	}
	*step_cost = verdict.cost[image->states ? HRPINN_ENTRY_STEP : HRPINN_ENTRY_OUTPUT];
	return image;
}
