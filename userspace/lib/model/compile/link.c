// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Gives virtual registers real ones, lays out the image and has it verified. */
#include "model/compile/code.h"
#include "module/engine/verify.h"

/* A file of registers. The doubles are counted from where their scratch begins. */
struct file {
	int first; /* that this code may use */
	int end; /* of those that any code has used */
	size_t busy_until[HRPINN_MAX_REGISTERS];
};

/* Blocks share registers when their lives do not overlap. Arrays are indexed by a block's first. */
struct allocation {
	const struct code *code;
	size_t *last_use; /* 1 + the number of an op */
	int *place; /* -1 until the block is written */
};

struct linker {
	struct hrpinn_header header;
	struct file floats, doubles;
	struct allocation allocation[HRPINN_ENTRIES];
	struct hrpinn_op *op;
	const struct node **node; /* of each op */
	size_t ops, size;
};

static void use(struct allocation *allocation, int reg, size_t until)
{
	if (reg >= 0)
		allocation->last_use[allocation->code->block[reg]] = until;
}

static void find_last_uses(struct allocation *allocation)
{
	const struct code *code = allocation->code;

	for (size_t i = 0; i < code->nodes; i++) {
		const struct node *node = &code->node[i];
		const int *source;

		for (int k = node_sources(node, &source); k--;)
			use(allocation, source[k], i + 1);
		if (node->op.outputs)
			use(allocation, node->dst, i + 1);
	}
	if (code->results)
		use(allocation, code->result, SIZE_MAX);
	for (size_t k = 0; k < code->wants; k++)
		use(allocation, code->wanted[k], SIZE_MAX);
}

/* The first room that is free at op @now. Whole vectors of floats are kept within cache lines. */
static int place_block(struct linker *linker, struct allocation *allocation, size_t now)
{
	const struct code *code = allocation->code;
	bool doubles = op_writes_doubles(&code->node[now].op);
	struct file *file = doubles ? &linker->doubles : &linker->floats;
	int block = code->block[code->node[now].dst], size = 1, align, first;

	while ((size_t)block + size < code->registers && code->block[block + size] == block)
		size++;
	align = size < HRPINN_LANES || doubles ? 1 : HRPINN_LANES;
	first = roundup(file->first, align);
	for (int at = first; at < first + size; at++) {
		if (at >= HRPINN_MAX_REGISTERS)
			return fail(E2BIG, TOO_LARGE "it needs more than %d registers",
				    HRPINN_MAX_REGISTERS);
		if (file->busy_until[at] > now)
			first = roundup(at + 1, align);
	}
	for (int at = first; at < first + size; at++)
		file->busy_until[at] = allocation->last_use[block];
	allocation->place[block] = first +
				   (doubles ? (int)hrpinn_doubles(&linker->header).scratch : 0);
	file->end = MAX(file->end, first + size);
	return 0;
}

/* The range is checked between the outputs and the step, so it may have to keep clear of both. */
static int allocate_entry(struct linker *linker, enum hrpinn_entry entry, const struct code *code)
{
	bool apart = entry == HRPINN_ENTRY_RANGE &&
		     linker->header.flags & HRPINN_PROGRAM_OUTPUTS_FIRST;
	struct allocation *allocation = &linker->allocation[entry];

	*allocation = (struct allocation){ code, NEW(size_t, code->registers + 1),
					   NEW(int, code->registers + 1) };
	for (size_t i = code->fixed; i < code->registers; i++)
		allocation->place[i] = -1;
	find_last_uses(allocation);
	linker->floats.first = apart ? linker->floats.end : code->fixed;
	linker->doubles.first = apart ? linker->doubles.end : 0;
	memset(linker->floats.busy_until, 0, linker->floats.end * sizeof(size_t));
	memset(linker->doubles.busy_until, 0, linker->doubles.end * sizeof(size_t));

	for (size_t i = 0; i < code->nodes; i++) {
		const struct node *node = &code->node[i];

		if (node->op.outputs && allocation->place[code->block[node->dst]] < 0 &&
		    place_block(linker, allocation, i))
			return -E2BIG;
	}
	return 0;
}

static __u16 placed(const struct allocation *allocation, int reg)
{
	if (reg < 0)
		return given_double(reg);
	return allocation->place[allocation->code->block[reg]] + reg - allocation->code->block[reg];
}

/* An op that borrows its data is most often a few ops after one with the same. */
static void place_data(struct linker *linker, const struct node *node, struct hrpinn_op *op)
{
	for (size_t i = linker->ops; node->borrowed && i--;) {
		if (linker->node[i]->data == node->data && linker->op[i].code == op->code) {
			op->same = i + 1;
			op->data = linker->op[i].data;
			return;
		}
	}
	op->data = roundup(linker->size, op_is_double(op) ? 16 : HRPINN_PROGRAM_ALIGN);
	linker->size = op->data + op->size;
}

static void name_sources(const struct allocation *allocation, const struct node *node,
			 struct hrpinn_op *op)
{
	struct hrpinn_term *term = node->data;
	__u16 *to = op->src;
	const int *source;
	int count = node_sources(node, &source);

	if (op->code == HRPINN_OP_ADVANCE)
		to = (__u16 *)((char *)node->data + op->size) - op->inputs;
	for (; op->code == HRPINN_OP_TERMS && count > 1; count -= 2) {
		term[count / 2 - 1].x = placed(allocation, source[count - 1]);
		if (term[count / 2 - 1].factor != HRPINN_NO_FACTOR)
			term[count / 2 - 1].factor = placed(allocation, source[count - 2]);
	}
	while (count--)
		to[count] = placed(allocation, source[count]);
}

static void add_ops(struct linker *linker, const struct allocation *allocation, size_t first,
		    size_t count)
{
	for (size_t i = first; i < first + count; i++) {
		const struct node *node = &allocation->code->node[i];
		struct hrpinn_op op = node->op;

		name_sources(allocation, node, &op);
		if (op.outputs)
			op.dst = placed(allocation, node->dst);
		if (node->data)
			place_data(linker, node, &op);
		linker->node[linker->ops] = node;
		linker->op[linker->ops++] = op;
	}
}

/* Outputs that come first are part of the step's code. */
static const struct allocation *outputs_of(const struct linker *linker)
{
	bool first = linker->header.flags & HRPINN_PROGRAM_OUTPUTS_FIRST;

	return &linker->allocation[first ? HRPINN_ENTRY_STEP : HRPINN_ENTRY_OUTPUT];
}

static __u32 result_of(const struct allocation *allocation)
{
	const struct code *code = allocation->code;

	if (code->wants)
		return placed(allocation, code->wanted[0]);
	return code->results ? placed(allocation, code->result) : 0;
}

static int link_ops(struct linker *linker, const struct code *entry)
{
	struct hrpinn_header *header = &linker->header;
	size_t first_ops = entry[HRPINN_ENTRY_STEP].first_ops, ops = 0;

	for (int e = 0; e < HRPINN_ENTRIES; e++)
		ops += entry[e].nodes;
	if (ops > HRPINN_MAX_OPS)
		return fail(E2BIG, TOO_LARGE "it needs more than %d ops", HRPINN_MAX_OPS);
	linker->node = NEW(const struct node *, ops + 1);
	linker->op = NEW(struct hrpinn_op, ops + 1);
	linker->floats.end = (int)hrpinn_fixed_registers(header);
	for (int e = 0; e < HRPINN_ENTRIES; e++) {
		if (allocate_entry(linker, e, &entry[e]))
			return -E2BIG;
		header->ops[e] = entry[e].nodes;
	}
	header->ops[HRPINN_ENTRY_STEP] -= first_ops;
	header->ops[HRPINN_ENTRY_OUTPUT] += first_ops;
	header->magic = HRPINN_PROGRAM_MAGIC;
	header->registers = linker->floats.end;
	header->scratch = linker->doubles.end;
	header->range_register = result_of(&linker->allocation[HRPINN_ENTRY_RANGE]);
	if (header->version == HRPINN_PROGRAM_VERSION)
		header->output_register = result_of(outputs_of(linker));

	linker->size = hrpinn_ops_end(header);
	add_ops(linker, &linker->allocation[HRPINN_ENTRY_STEP], first_ops,
		header->ops[HRPINN_ENTRY_STEP]);
	add_ops(linker, outputs_of(linker), 0, header->ops[HRPINN_ENTRY_OUTPUT]);
	add_ops(linker, &linker->allocation[HRPINN_ENTRY_RANGE], 0,
		header->ops[HRPINN_ENTRY_RANGE]);
	return 0;
}

static struct hrpinn_header *assemble(const struct linker *linker,
				      const struct hrpinn_signal *signals, const double *values)
{
	size_t room = roundup(linker->size, HRPINN_PROGRAM_ALIGN);
	struct hrpinn_header *image = aligned_alloc(HRPINN_PROGRAM_ALIGN, room);
	const struct allocation *outputs = outputs_of(linker);

	if (!image) {
		hrpinn_error_set(ENOMEM, "no memory for a program of %zu bytes", room);
		return NULL;
	}
	memset(image, 0, room);
	*image = linker->header;
	image->size = linker->size;
	memcpy(image + 1, signals, hrpinn_signal_count(image) * sizeof(*signals));
	for (size_t j = 0; j < outputs->code->wants; j++)
		((struct hrpinn_signal *)hrpinn_outputs(image))[j].source =
			placed(outputs, outputs->code->wanted[j]);
	memcpy((void *)hrpinn_ops(image), linker->op, linker->ops * sizeof(*linker->op));
	if (values)
		memcpy((void *)hrpinn_values(image), values,
		       (image->hidden + image->tunables + image->constants) * sizeof(*values));
	for (size_t i = 0; i < linker->ops; i++)
		if (linker->node[i]->data && !linker->op[i].same)
			memcpy((char *)image + linker->op[i].data, linker->node[i]->data,
			       linker->op[i].size);
	return image;
}

static struct hrpinn_header *verified(struct hrpinn_header *image, unsigned int *step_cost)
{
	struct hrpinn_verdict verdict;

	if (!image)
		return NULL;
	if (hrpinn_verify(image, image->size, &verdict)) {
		*step_cost = verdict.cost[image->step ? HRPINN_ENTRY_STEP : HRPINN_ENTRY_OUTPUT];
		return image;
	}
	if (verdict.too_large)
		hrpinn_error_set(E2BIG, TOO_LARGE "%s", verdict.cause);
	else
		hrpinn_error_set(ERANGE, "the model does not fit single precision: %s",
				 verdict.cause);
	free(image);
	return NULL;
}

static struct hrpinn_header *link_image(const struct hrpinn_header *header, __u32 version,
					const struct hrpinn_signal *signals, const double *values,
					const struct code *entry)
{
	struct linker *linker __autofree = NEW(struct linker, 1);
	struct hrpinn_header *image;

	linker->header = *header;
	linker->header.version = version;
	image = link_ops(linker, entry) ? NULL : assemble(linker, signals, values);
	for (int e = 0; e < HRPINN_ENTRIES; e++) {
		free(linker->allocation[e].last_use);
		free(linker->allocation[e].place);
	}
	free(linker->node);
	free(linker->op);
	return image;
}

struct hrpinn_header *code_link(const struct hrpinn_header *header,
				const struct hrpinn_signal *signals,
				const struct code entry[HRPINN_ENTRIES], unsigned int *step_cost)
{
	return verified(link_image(header, HRPINN_PROGRAM_VERSION, signals, NULL, entry),
			step_cost);
}

struct hrpinn_header *code_link_plant(const struct hrpinn_header *header,
				      const struct hrpinn_signal *signals, const double *values,
				      const struct code entry[HRPINN_ENTRIES],
				      unsigned int *step_cost)
{
	return verified(link_image(header, HRPINN_PROGRAM_VERSION_2, signals, values, entry),
			step_cost);
}
