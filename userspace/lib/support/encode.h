/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Putting a file's contents together in memory. These allocate as NEW() does. */
#ifndef HRPINN_ENCODE_H
#define HRPINN_ENCODE_H

#include <jansson.h>

#include "support/base.h"

/* Once closed, @data holds @size bytes and a NUL, and the caller frees it. */
struct buffer {
	FILE *stream;
	char *data;
	size_t size;
};

FILE *buffer_open(struct buffer *buffer);
void buffer_close(struct buffer *buffer);

/* As json_string(), but text that is not UTF-8 keeps its ASCII. */
json_t *json_text(const char *text);
/* Compact JSON that the caller frees. Drops the reference to @value. */
char *json_spell(json_t *value);

#endif /* HRPINN_ENCODE_H */
