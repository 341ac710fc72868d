// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <iconv.h>
#include <locale.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/error.h"
#include "runtime/loop_lines.h"

#define MAX_LINE 4096
#define MAX_LINES 1000
#define MAX_SIZE ((size_t)(MAX_LINE + 2) * MAX_LINES)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define DOS_END_OF_FILE '\x1a'

int hrpinn_unexpected(const char *word, const char *expected)
{
	if (!*word)
		return fail(EINVAL, "the line ends; expected %s", expected);
	return fail(EINVAL, "found \"%.64s\"; expected %s", word, expected);
}

static int too_long(const char *what)
{
	return fail(E2BIG, "%s has at most %d lines of %d bytes", what, MAX_LINES, MAX_LINE);
}

/* Two bytes become three at most. */
static int from_utf16(char **text, size_t *size)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	size_t room = *size * 2, left = room;
	char *utf8 = malloc(room + 1), *in = *text, *out = utf8;
	bool done = utf8 && converter != (iconv_t)-1 && !iconv(converter, &in, size, &out, &left);

	if (converter != (iconv_t)-1)
		iconv_close(converter);
	free(*text);
	*text = utf8;
	*size = room - left;
	return done ? 0 : fail(EILSEQ, "it starts as UTF-16, but cannot be read as that");
}

/* The caller frees *@text, after a failure too. */
static int load(const char *path, const char *what, char **text)
{
	FILE *file = fopen(path, "re");
	size_t size;
	int ret;

	if (!file)
		return fail(errno, "%m");
	*text = malloc(MAX_SIZE + 1);
	size = *text ? fread(*text, 1, MAX_SIZE + 1, file) : 0;
	ret = !*text || ferror(file) ? fail(errno, "%m") : size > MAX_SIZE ? too_long(what) : 0;
	fclose(file);
	if (!ret && size >= 2 && (!memcmp(*text, "\xff\xfe", 2) || !memcmp(*text, "\xfe\xff", 2)))
		ret = from_utf16(text, &size);
	if (ret)
		return ret;
	if (memchr(*text, 0, size))
		return fail(EINVAL, "found a NUL byte; expected %s, which is text", what);
	(*text)[size - (size && (*text)[size - 1] == DOS_END_OF_FILE)] = 0;
	return 0;
}

/* Ends the line at *@text and moves that on to the next. */
static char *cut_line(char **text)
{
	char *line = *text, *end = line + strcspn(line, "\r\n");

	*text = end + (!strncmp(end, "\r\n", 2) ? 2 : !!*end);
	*end = 0;
	return line;
}

static char *without_comment(char *line)
{
	*strchrnul(line, '#') = 0;
	for (char *space = line; (space = strstr(space, NO_BREAK_SPACE));)
		memset(space, ' ', strlen(NO_BREAK_SPACE));
	return line + strspn(line, HRPINN_BLANKS);
}

static int read_text(char *text, const char *path, const char *what,
		     int (*read)(void *context, char *line, unsigned int number), void *context)
{
	if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		text += strlen(BYTE_ORDER_MARK);
	for (unsigned int number = 1; *text; number++) {
		char *line = cut_line(&text);
		int ret = number > MAX_LINES || strlen(line) > MAX_LINE ? too_long(what) : 0;

		line = without_comment(line);
		if (!ret && *line)
			ret = read(context, line, number);
		if (ret)
			return fail_in(ret, "%s:%u", path, number);
	}
	return 0;
}

int hrpinn_read_lines(const char *path, const char *what,
		      int (*read)(void *context, char *line, unsigned int number), void *context)
{
	locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), callers;
	char *text = NULL;
	int ret;

	if (!plain)
		return fail(errno, "%s: %m", path);
	callers = uselocale(plain);
	ret = load(path, what, &text);
	ret = ret ? fail_in(ret, "%s", path) : read_text(text, path, what, read, context);
	free(text);
	uselocale(callers);
	freelocale(plain);
	return ret;
}
