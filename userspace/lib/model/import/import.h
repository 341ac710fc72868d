/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Networks that others saved, as state dicts in safetensors files or as ONNX graphs. */
#ifndef HRPINN_IMPORT_H
#define HRPINN_IMPORT_H

#include "model/format/safetensors.h"
#include "model/hrpinn_import.h"
#include "model/model.h"

#define IMPORT_MAX_QUESTIONS 16

/* Where a state dict is silent, these are its library's defaults unless an option says otherwise. */
enum import_default {
	IMPORT_SILU_BASE = 1 << 0,
	IMPORT_PAIRS = 1 << 1,
	IMPORT_USUAL_SLOPE = 1 << 2,
	IMPORT_USUAL_EPSILON = 1 << 3,
	IMPORT_USUAL_ALPHA = 1 << 4,
};

/* A choice that a file leaves open. */
struct question {
	int answer, answers;
};

struct import {
	const struct hrpinn_import_options *options;
	const char *path; /* for messages, and to find ONNX external data beside it */

	/* import_prepare() reads these from the options. Each but the list is -1 if not given. */
	int activations;
	enum activation activation[NET_MAX_LAYERS];
	int input_activation, after_norm, base;

	/* With a check to judge by, each attempt tries other answers. */
	bool guesses;
	struct question question[IMPORT_MAX_QUESTIONS];
	int questions;

	/* Of one attempt. */
	const char *library; /* NULL for a file that already was a model */
	unsigned int defaults; /* those of enum import_default that applied */
	json_t *report; /* the caller's, for what else there is to tell */
};

/* options.c */
int import_prepare(struct import *import);

/* import.c: a bare network, unless @data is a native model or a .khrp file. */
struct model *import_parse(struct import *import, const uint8_t *data, size_t size);
/* Gives an answer below @answers, or fails with @format if nothing could tell whether it is right. */
int import_ask(struct import *import, int answers, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Moves on to answers that the last attempts did not have. False if none are left. */
bool import_next_answers(struct import *import);
/* Adds a line to the report's list under @key. */
void import_remark(struct import *import, const char *key, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

struct model *state_dict_import(struct import *import, const struct safetensors *file);
struct model *onnx_import(struct import *import, const uint8_t *data, size_t size);

/* ports.c: gives @model the plant, names, scaling and ranges of the options. */
int import_name_ports(const struct import *import, struct model *model);
int import_scale_ports(const struct import *import, struct model *model);

#endif /* HRPINN_IMPORT_H */
