/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Networks that PyTorch saved, as state dicts in safetensors files or as ONNX graphs. */
#ifndef HRPINN_IMPORT_H
#define HRPINN_IMPORT_H

#include "model/model.h"

/* What a file does not say, and the user may. All zeros says nothing. */
struct import_hints {
	int activations; /* one for all hidden layers, or one for each */
	enum activation activation[NET_MAX_LAYERS];
	bool has_slope;
	double slope;
	bool has_base;
	enum base_path base;
	int arities; /* one for all of pykan's product nodes, or one for each */
	const int *arity;
	const char *order; /* module names with commas between */
};

/* Where a state dict is silent, these are its library's defaults unless a hint says otherwise. */
enum import_default {
	IMPORT_SILU_BASE = 1 << 0,
	IMPORT_PAIRS = 1 << 1,
	IMPORT_USUAL_SLOPE = 1 << 2,
	IMPORT_USUAL_EPSILON = 1 << 3,
};

struct import {
	const struct import_hints *hints;
	const char *path; /* for messages, and to find ONNX external data beside it */
	const char *library; /* out; NULL for a file that already was a model */
	unsigned int defaults; /* out: those of enum import_default that applied */
};

/* A bare, unscaled network, unless @data is a native model or a .khrp file. */
struct model *import_parse(struct import *import, const uint8_t *data, size_t size);

#endif /* HRPINN_IMPORT_H */
