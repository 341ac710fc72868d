/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The engine's headers of values and this folder's templates, which the library carries. */
#ifndef HRPINN_NATIVE_TEXTS_H
#define HRPINN_NATIVE_TEXTS_H

#include <stdio.h>

/* In a template, @@name@ stands for @value. */
struct substitution {
	const char *name, *value;
};

/*
 * Gives the text @name as one piece, to free(): each of the other texts that it includes stands once, in
 * the place of its first #include. @name is a file's, without its folder.
 * @substitutions end in {}.
 */
char *text_expand(const char *name, const struct substitution *substitutions);

/* @text as a string literal of C. */
void put_literal(FILE *out, const char *text);

#endif /* HRPINN_NATIVE_TEXTS_H */
