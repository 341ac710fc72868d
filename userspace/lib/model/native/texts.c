// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <string.h>

#include "model/native/texts.h"
#include "support/encode.h"

#define INCLUDE "#include \""

/* Each file's path and then its contents, all ending in NUL. An empty path comes last. */
__asm__(".pushsection .rodata\n"
	"native_texts:\n"
	".irp path, " NATIVE_TEXTS "\n"
	".asciz \"\\path\"\n"
	".incbin \"\\path\"\n"
	".byte 0\n"
	".endr\n"
	".byte 0\n"
	".popsection");
extern const char native_texts[] __attribute__((visibility("hidden")));

struct expansion {
	FILE *out;
	const struct substitution *substitutions;
	const char **included;
	size_t count;
};

static const char *text_named(const char *name)
{
	for (const char *path = native_texts, *text; *path; path = text + strlen(text) + 1) {
		text = path + strlen(path) + 1;
		if (!strcmp(basename(path), name))
			return text;
	}
	return NULL;
}

/* Gives what follows the substitution or the single character at @text. */
static const char *put_next(const struct expansion *expansion, const char *text)
{
	for (const struct substitution *s = expansion->substitutions; *text == '@' && s->name;
	     s++) {
		size_t length = strlen(s->name);

		if (!strncmp(text + 1, s->name, length) && text[1 + length] == '@') {
			fputs(s->value, expansion->out);
			return text + length + 2;
		}
	}
	fputc(*text, expansion->out);
	return text + 1;
}

static void expand(struct expansion *expansion, const char *text)
{
	for (size_t k = 0; k < expansion->count; k++)
		if (expansion->included[k] == text)
			return;
	*APPEND(expansion->included, expansion->count) = text;
	while (*text) {
		if (!strncmp(text, INCLUDE, strlen(INCLUDE))) {
			const char *start = text + strlen(INCLUDE);
			char *name __autofree = xasprintf("%.*s", (int)strcspn(start, "\""), start);

			expand(expansion, text_named(name));
			text = strchr(start, '\n') + 1;
		} else {
			text = put_next(expansion, text);
		}
	}
}

char *text_expand(const char *name, const struct substitution *substitutions)
{
	struct buffer buffer;
	struct expansion expansion = { .out = buffer_open(&buffer),
				       .substitutions = substitutions };

	expand(&expansion, text_named(name));
	free(expansion.included);
	buffer_close(&buffer);
	return buffer.data;
}

void put_literal(FILE *out, const char *text)
{
	fputc('"', out);
	for (const unsigned char *c = (const unsigned char *)text; *c; c++)
		fprintf(out, isalnum(*c) || strchr("_ .,-", *c) ? "%c" : "\\%03o", *c);
	fputc('"', out);
}
