// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "model/compile/code.h"

/* Pruning may still drop many ops. */
#define MAX_NODES (8 * HRPINN_MAX_OPS)

void code_init(struct code *code, int fixed)
{
	*code = (struct code){ .fixed = fixed };
	code_block(code, fixed);
}

static void node_release(struct node *node)
{
	free(node->list);
	if (!node->borrowed)
		free(node->data);
}

void code_release(struct code *code)
{
	for (size_t i = 0; i < code->nodes; i++)
		node_release(&code->node[i]);
	free(code->node);
	free(code->block);
	free(code->wanted);
	*code = (struct code){ 0 };
}

void code_replace(struct code *code, struct code *successor)
{
	for (struct node *new = successor->node; new < successor->node + successor->nodes; new ++) {
		for (size_t i = 0; new->borrowed &&i < code->nodes; i++) {
			if (code->node[i].data == new->data) {
				code->node[i].data = NULL;
				new->borrowed = false;
			}
		}
	}
	code_release(code);
	*code = *successor;
}

int code_block(struct code *code, int count)
{
	int first = (int)code->registers;

	while (count--)
		*APPEND(code->block, code->registers) = first;
	return first;
}

void code_add(struct code *code, const struct node *node)
{
	*APPEND(code->node, code->nodes) = *node;
	if (!node->borrowed)
		code->bytes += node->op.size;
}

bool code_is_oversized(const struct code *code)
{
	return code->nodes > MAX_NODES || code->bytes > HRPINN_MAX_PROGRAM_SIZE;
}

int node_sources(const struct node *node, const int **first)
{
	*first = node->list ? node->list : node->src;
	if (op_is_vector(&node->op) || op_type(&node->op)->reads == READS_BLOCK)
		return 1;
	return (int)hrpinn_op_sources(&node->op);
}

static void want(const struct code *code, bool *wanted, int reg)
{
	if (reg >= 0)
		wanted[code->block[reg]] = true;
}

void code_find_needed(const struct code *code, bool states, bool *needed)
{
	bool *wanted __autofree = NEW(bool, code->registers + 1);

	if (code->results)
		want(code, wanted, code->result);
	for (size_t k = 0; k < code->wants; k++)
		want(code, wanted, code->wanted[k]);
	for (size_t i = code->nodes; i--;) {
		const struct node *node = &code->node[i];
		const int *source;

		needed[i] = node->op.outputs ? wanted[code->block[node->dst]] : states;
		for (int k = needed[i] ? node_sources(node, &source) : 0; k--;)
			want(code, wanted, source[k]);
	}
}

void code_prune(struct code *code)
{
	bool *kept __autofree = NEW(bool, code->nodes + 1);
	size_t count = 0;

	code_find_needed(code, true, kept);
	for (size_t i = 0; i < code->nodes; i++) {
		if (kept[i])
			code->node[count++] = code->node[i];
		else
			node_release(&code->node[i]);
	}
	code->nodes = count;
}

int code_include(struct code *code, const struct code *part, int input)
{
	int shift = (int)code->registers - part->fixed;

	for (size_t i = part->fixed; i < part->registers; i++)
		*APPEND(code->block, code->registers) = part->block[i] + shift;
	for (size_t i = 0; i < part->nodes; i++) {
		struct node node = part->node[i];
		const int *source;

		for (int k = node_sources(&node, &source); k--;)
			node.src[k] += node.src[k] < part->fixed ? input : shift;
		node.dst += shift;
		node.borrowed = true;
		code_add(code, &node);
	}
	return part->result + (part->result < part->fixed ? input : shift);
}
