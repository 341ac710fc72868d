// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "support/encode.h"

FILE *buffer_open(struct buffer *buffer)
{
	buffer->stream = must_have(open_memstream(&buffer->data, &buffer->size));
	return buffer->stream;
}

void buffer_close(struct buffer *buffer)
{
	bool failed = ferror(buffer->stream);

	must_have(fclose(buffer->stream) || failed ? NULL : buffer->data);
}

json_t *json_text(const char *text)
{
	json_t *string = json_string(text);
	char *ascii __autofree = NULL;

	if (string)
		return string;
	ascii = xstrdup(text);
	for (char *at = ascii; *at; at++) {
		if (*at & 0x80)
			*at = '?';
	}
	return json_string(ascii);
}

char *json_spell(json_t *value)
{
	char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);

	json_decref(value);
	return must_have(text);
}
