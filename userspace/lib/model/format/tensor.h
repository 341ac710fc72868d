/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Arrays of little-endian numbers inside a file's contents. */
#ifndef HRPINN_TENSOR_H
#define HRPINN_TENSOR_H

#include "support/base.h"

#define TENSOR_MAX_RANK 8

enum tensor_type {
	TENSOR_F16,
	TENSOR_BF16,
	TENSOR_F32,
	TENSOR_F64,
	TENSOR_U8, /* integers from here on */
	TENSOR_I8,
	TENSOR_I16,
	TENSOR_I32,
	TENSOR_I64,
	TENSOR_TYPES
};

/* As safetensors spells them. Ends in NULL. */
extern const char *const tensor_type_names[];

struct shape {
	int rank;
	size_t size[TENSOR_MAX_RANK];
};

#define SHAPE(...) ((struct shape){ ARRAY_SIZE(((size_t[]){ __VA_ARGS__ })), { __VA_ARGS__ } })

struct tensor {
	const char *name;
	enum tensor_type type;
	struct shape shape;
	const uint8_t *data; /* in row-major order, at any alignment */
	bool used; /* by whoever interprets the file */
};

size_t tensor_type_size(enum tensor_type type);
/* SIZE_MAX if the product overflows. */
size_t shape_count(const struct shape *shape);

struct shape_text {
	char text[22 * TENSOR_MAX_RANK + 3];
};

/* Such as "[5, 2]". */
struct shape_text shape_spell(const struct shape *shape);

/* Fails unless @size bytes are just what the tensor's type and shape need. */
int tensor_check_size(const struct tensor *tensor, size_t size);
/* Fails unless the tensor has @shape and every value is a finite float. */
int tensor_expect(const struct tensor *tensor, struct shape shape);
double tensor_value(const struct tensor *tensor, size_t index);
/* Sets @values to all of them. */
void tensor_copy(const struct tensor *tensor, double *values);

/* An unsigned little-endian number of up to eight bytes. */
uint64_t bytes_get(const uint8_t *data, size_t size);
void bytes_put(FILE *stream, uint64_t value, size_t size);
void bytes_put_float(FILE *stream, float value);

#endif /* HRPINN_TENSOR_H */
