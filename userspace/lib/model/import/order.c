// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A safetensors file keeps no order, so that of the forward pass is inferred. Modules whose names
 * differ first in a number run by that number, and each takes as many values as the one before
 * it gives. Unless exactly one order remains, the user has to say.
 */
#include <ctype.h>

#include "model/import/draft.h"

#define DIGITS "0123456789"
#define MAX_TRIALS 10000

/* The length of the common start of two names, short of a number in which they differ. */
static size_t common_start(const char *a, const char *b)
{
	size_t length = 0;

	while (a[length] && a[length] == b[length])
		length++;
	if (isdigit((unsigned char)a[length]) || isdigit((unsigned char)b[length]))
		while (length && isdigit((unsigned char)a[length - 1]))
			length--;
	return length;
}

/* By how much the number in @b is greater, or 0 if the names do not part at a number. */
static long ahead_by(const char *a, const char *b)
{
	size_t at = common_start(a, b);

	if (!strspn(a + at, DIGITS) || !strspn(b + at, DIGITS))
		return 0;
	return strtol(b + at, NULL, 10) - strtol(a + at, NULL, 10);
}

long module_place(const struct module *module)
{
	const char *end = module->stem + module_name_length(module), *start = end;

	while (start > module->stem && isdigit((unsigned char)start[-1]))
		start--;
	return start < end && (start == module->stem || start[-1] == '.') ?
		       strtol(start, NULL, 10) :
		       -1;
}

long modules_gap(const struct module *before, const struct module *after)
{
	const char *a = before->stem, *b = after->stem;
	size_t at = common_start(a, b);

	if ((at && a[at - 1] != '.') || ahead_by(a, b) <= 0 ||
	    strcmp(a + at + strspn(a + at, DIGITS), ".") != 0 ||
	    strcmp(b + at + strspn(b + at, DIGITS), ".") != 0)
		return -1;
	return ahead_by(a, b) - 1;
}

struct search {
	const struct module *module;
	int count, found, trials;
	int order[MAX_MODULES], answer[MAX_MODULES];
	uint64_t earlier[MAX_MODULES]; /* a bit for each module that must run before this one */
};

static bool may_follow(const struct module *before, const struct module *after)
{
	const struct layer *last = &before->draft[before->drafts - 1].layer;

	return last->out == after->draft->layer.in &&
	       !(module_is_norm(before) && module_is_norm(after));
}

static void extend(struct search *search, int length, uint64_t placed)
{
	if (length == search->count) {
		memcpy(search->answer, search->order, sizeof(search->order));
		search->found++;
	}
	for (int m = 0; m < search->count && search->found < 2; m++) {
		if (placed >> m & 1 || search->earlier[m] & ~placed ||
		    (length &&
		     !may_follow(&search->module[search->order[length - 1]], &search->module[m])))
			continue;
		search->order[length] = m;
		if (++search->trials > MAX_TRIALS)
			search->found = 2;
		extend(search, length + 1, placed | 1ULL << m);
	}
}

static int refuse(const struct search *search, const char *why)
{
	struct buffer list;
	int ret;

	buffer_open(&list);
	for (const struct module *module = search->module; module < search->module + search->count;
	     module++)
		fprintf(list.stream, "%s%.*s (%d to %d)", module == search->module ? "" : ", ",
			module_name_length(module), module->stem, module->draft->layer.in,
			module->draft[module->drafts - 1].layer.out);
	buffer_close(&list);
	ret = fail(EINVAL, "%s; its modules are %s", why, list.data);
	free(list.data);
	return ret;
}

static int infer(struct search *search)
{
	for (int m = 0; m < search->count; m++)
		for (int other = 0; other < search->count; other++)
			if (ahead_by(search->module[other].stem, search->module[m].stem) > 0)
				search->earlier[m] |= 1ULL << other;
	extend(search, 0, 0);
	if (!search->found)
		return refuse(
			search,
			"the widths do not form one chain in the order of the names (--order gives another, and --part takes some)");
	if (search->found > 1)
		return refuse(
			search,
			"the file does not say in which order its modules run: list them with --order, or take some with --part");
	return 0;
}

static int follow(struct search *search, const char *given)
{
	const char *why = "--order must name each module of the file once";
	char *list __autofree = xstrdup(given), *rest = list;
	uint64_t placed = 0;
	int length = 0;

	while (rest) {
		char *stem __autofree = xasprintf("%s.", strsep(&rest, ","));
		int m = 0;

		while (m < search->count && strcmp(stem, search->module[m].stem) != 0)
			m++;
		if (m == search->count || placed >> m & 1)
			return refuse(search, why);
		placed |= 1ULL << m;
		search->answer[length++] = m;
	}
	return length == search->count ? 0 : refuse(search, why);
}

int modules_order(struct module *module, int count, const char *given)
{
	struct module *before __autofree = xmemdup(module, count * sizeof(*module));
	struct search search = { .module = before, .count = count };
	int ret = given ? follow(&search, given) : infer(&search);

	for (int m = 0; !ret && m < count; m++)
		module[m] = before[search.answer[m]];
	return ret;
}
