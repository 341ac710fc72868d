/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The safetensors container: a length, a JSON header of that length, then the tensors' bytes. */
#ifndef HRPINN_SAFETENSORS_H
#define HRPINN_SAFETENSORS_H

#include "support/encode.h"
#include "model/format/tensor.h"

#define SAFETENSORS_MAX_HEADER (1 << 20)

struct safetensors {
	json_t *header;
	struct tensor *tensor; /* they point into @header and into the caller's data */
	size_t count;
};

/* Release @file after a failure too. */
int safetensors_parse(struct safetensors *file, const uint8_t *data, size_t size);
void safetensors_release(struct safetensors *file);

/* A text of the metadata, or NULL. */
const char *safetensors_text(const struct safetensors *file, const char *key);
/* The tensor named @stem and then @name, now marked as used; or NULL and a message. */
struct tensor *safetensors_find(const struct safetensors *file, const char *stem, const char *name);
/* The same, if it also passes tensor_expect(). */
const struct tensor *safetensors_need(const struct safetensors *file, const char *stem,
				      const char *name, struct shape shape);
/* Fails if a tensor was never asked for. @whose says what it is no part of. */
int safetensors_check_used(const struct safetensors *file, const char *whose);

struct safetensors_writer {
	json_t *header;
	struct buffer data;
};

/* Takes over @metadata, an object of strings. */
void safetensors_begin(struct safetensors_writer *writer, json_t *metadata);
/* The caller then writes the tensor's bytes to the stream that this returns. */
FILE *safetensors_add(struct safetensors_writer *writer, const char *stem, const char *name,
		      enum tensor_type type, struct shape shape);
void safetensors_end(struct safetensors_writer *writer, FILE *stream);

#endif /* HRPINN_SAFETENSORS_H */
