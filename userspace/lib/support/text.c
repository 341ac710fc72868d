// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <string.h>

#include "support/base.h"

#define COMPARED_LETTERS 64

/* Edits that turn @a into @b, doubled, so that a change of case can count as half of one. */
static int distance(const char *a, const char *b)
{
	int length_a = (int)strnlen(a, COMPARED_LETTERS),
	    length_b = (int)strnlen(b, COMPARED_LETTERS);
	int edits[COMPARED_LETTERS + 1][COMPARED_LETTERS + 1];

	for (int i = 0; i <= length_a; i++) {
		for (int j = 0; j <= length_b; j++) {
			unsigned char x = i ? a[i - 1] : 0, y = j ? b[j - 1] : 0;
			int best = 2 * (i + j);

			if (i && j) {
				best = edits[i - 1][j - 1] + (x != y) + (tolower(x) != tolower(y));
				best = MIN(best, MIN(edits[i - 1][j], edits[i][j - 1]) + 2);
			}
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, edits[i - 2][j - 2] + 2);
			edits[i][j] = best;
		}
	}
	return edits[length_a][length_b];
}

const char *nearest_name(const char *word, const char *const *candidates, size_t count)
{
	const char *nearest = NULL;
	int least = INT_MAX;

	for (size_t i = 0; i < count; i++) {
		int edits = distance(word, candidates[i]);

		if (edits < least) {
			least = edits;
			nearest = candidates[i];
		}
	}
	return nearest;
}

int name_index(const char *name, const char *const *names)
{
	for (int i = 0; names[i]; i++) {
		if (!strcmp(name, names[i]))
			return i;
	}
	return -1;
}

void print_plain(FILE *stream, const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0) /* C1 controls in UTF-8 */
			fprintf(stream, "\\u%04x", *++at);
		else if (*at < ' ' || *at == 0x7f)
			fprintf(stream, "\\x%02x", *at);
		else
			putc(*at, stream);
	}
}
