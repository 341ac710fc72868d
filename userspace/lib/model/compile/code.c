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
	return op_is_vector(&node->op) ? 1 : node->op.inputs;
}

void code_prune(struct code *code)
{
	bool *wanted __autofree = NEW(bool, code->registers + 1);
	bool *kept __autofree = NEW(bool, code->nodes + 1);
	size_t count = 0;

	if (code->results)
		wanted[code->block[code->result]] = true;
	for (size_t i = code->nodes; i--;) {
		const struct node *node = &code->node[i];
		const int *source;

		kept[i] = !node->op.outputs || wanted[code->block[node->dst]];
		for (int k = kept[i] ? node_sources(node, &source) : 0; k--;)
			wanted[code->block[source[k]]] = true;
	}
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
