/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The formats that hold a model. Messages from here leave the file's name to the caller. */
#ifndef HRPINN_FORMAT_H
#define HRPINN_FORMAT_H

#include "support/output.h"
#include "model/hrpinn_model.h"
#include "model/format/safetensors.h"
#include "model/model.h"

enum file_kind {
	FILE_KHRP,
	FILE_PROGRAM,
	FILE_SAFETENSORS,
	FILE_PICKLE,
	FILE_ONNX,
	FILE_EMPTY,
	FILE_TEXT,
	FILE_UNKNOWN,
};

/**
 * struct file_format - a row of the one table of formats
 * @name: as "hrpinnctl export --format" spells it; NULL for one that is never written
 * @extension: selects it when no name is given
 * @kind: of the files that it may replace
 * @compiles: it holds compiled code, and not the model's equations
 * @write: writes the whole file or none
 * @recognize: says whether a file's contents are in it
 * @read: makes a model of them
 * @refusal: why it cannot
 */
struct file_format {
	const char *name, *extension;
	enum output_kind kind;
	bool compiles;
	int (*write)(const struct hrpinn_model *model, const char *path,
		     const struct hrpinn_compile_options *options);
	bool (*recognize)(const uint8_t *data, size_t size);
	struct model *(*read)(const uint8_t *data, size_t size);
	const char *refusal;
};

/* Counts through the formats that can be written; NULL past the last. */
const struct file_format *file_format_written(unsigned int index);

/* From the contents alone. */
enum file_kind file_kind_of(const uint8_t *data, size_t size);

/* native_read.c, native_write.c */
#define NATIVE_VERSION "1"
#define NATIVE_VERSION_KEY "hrpinn_format"
#define NATIVE_STEM "layers.%d."
#define NATIVE_STEM_SIZE 24

struct model *native_read(const struct safetensors *file);
/* Whether a file of @model that lists no holds would be held at its trained range. */
bool native_implies_hold(const struct model *model);
int native_write(const struct model *model, FILE *stream);

static inline struct shape native_knot_shape(const struct layer *layer)
{
	return layer_knot_rows(layer) ? SHAPE(layer->in, layer->knots / layer->in) :
					SHAPE(layer->knots);
}

/* khrp_read.c, khrp_write.c */
#define KHRP_MAGIC "KHRP"
#define KHRP_VERSION 1

/* Built-in plants, by their numbers in the header. Ends in NULL. */
extern const char *const khrp_systems[];

struct model *khrp_read(const uint8_t *data, size_t size);
int khrp_write(const struct model *model, FILE *stream);

#endif /* HRPINN_FORMAT_H */
