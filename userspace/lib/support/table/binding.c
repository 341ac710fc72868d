// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <string.h>

#include "support/base.h"
#include "support/table/binding.h"
#include "support/table/heading.h"

enum likeness {
	LIKE_EXACTLY,
	LIKE_IN_ANY_CASE,
	LIKE_IN_LETTERS,
	LIKE_WITHOUT_UNIT,
	LIKENESSES,
};

/* Leaves out what only separates words, but keeps marks with a meaning, as in x' or |x|. */
static bool same_letters(const char *heading, size_t length, const char *name)
{
	static const char gaps[] = " _-.()[]";
	const char *end = heading + length;

	if (*heading == '-')
		return false;
	for (;; heading++, name++) {
		heading += strspn(heading, gaps);
		name += strspn(name, gaps);
		if (heading >= end || !*name)
			return heading >= end && !*name;
		if (strncasecmp(heading, name, 1) != 0)
			return false;
	}
}

/* A signal has no unit of its own, so one in mA or rpm is left to the user's choice. */
static size_t length_before_si_unit(const char *heading)
{
	size_t length = strcspn(heading, "([");
	char unit[UNIT_MAX_LENGTH + 2];
	int size = (int)strlen(heading + length) - 2;

	if (size < 1 || !strchr(")]", heading[length + size + 1]))
		return 0;
	snprintf(unit, sizeof(unit), "%.*s", size, heading + length + 1);
	return unit_is_si(unit) ? length : 0;
}

static bool is_like(const struct rows *rows, int column, const char *name, enum likeness likeness)
{
	const char *heading = rows_name(rows, column);
	double seconds;
	bool like;

	if (likeness == LIKE_EXACTLY)
		return !strcmp(heading, name);
	if (likeness == LIKE_IN_ANY_CASE)
		like = !strcasecmp(heading, name);
	else if (likeness == LIKE_IN_LETTERS)
		like = same_letters(heading, strlen(heading), name);
	else
		like = same_letters(heading, length_before_si_unit(heading), name);
	/* The time t is not the temperature T. */
	return like && (heading_time(heading, rows_unit(rows, column), &seconds) != TIME_CERTAIN ||
			heading_time(name, NULL, &seconds) == TIME_CERTAIN);
}

bool column_is_bound(const struct binding *binding, int count, int column)
{
	for (int i = 0; i < count; i++) {
		if (binding[i].column == column)
			return true;
	}
	return false;
}

/* With @own_place, column @i wins among several that fit signal @i. */
static int bind_like(const struct rows *rows, struct binding *binding, int count, int i,
		     enum likeness likeness, bool own_place)
{
	int found = -1, rival = -1;

	for (int column = 0; column < rows_columns(rows); column++) {
		if (!is_like(rows, column, binding[i].name, likeness) ||
		    column_is_bound(binding, count, column))
			continue;
		if (own_place && column == i) {
			binding[i].column = i;
			return 0;
		}
		*(found < 0 ? &found : &rival) = column;
	}
	binding[i].column = found;
	if (rival < 0)
		return 0;
	return fail(EINVAL, "%s: found several columns called \"%s\": %d (%s) and %d (%s)",
		    rows_path(rows), binding[i].name, found + 1, rows_label(rows, found).text,
		    rival + 1, rows_label(rows, rival).text);
}

static int bind_by_name(const struct rows *rows, struct binding *binding, int count, bool own_place)
{
	int ret = 0;

	for (int i = 0; i < count; i++) {
		binding[i].column = binding[i].choice ? rows_choose(rows, binding[i].choice) : -1;
		if (binding[i].choice && binding[i].column < 0)
			return binding[i].column;
	}
	for (int likeness = 0; likeness < LIKENESSES && rows_name(rows, 0); likeness++) {
		for (int i = 0; i < count && !ret; i++) {
			if (binding[i].column < 0)
				ret = bind_like(rows, binding, count, i, likeness, own_place);
		}
	}
	return ret;
}

int column_refuse_missing(const struct rows *rows, const char *name)
{
	int column = rows_find(rows, name);

	if (column < 0)
		return -ENOENT;
	return fail(ENOENT, "%s: found no column for \"%s\"; %s is another signal's or the time",
		    rows_path(rows), name, rows_label(rows, column).text);
}

int columns_bind(const struct rows *rows, struct binding *binding, int count)
{
	int ret = bind_by_name(rows, binding, count, false), needed = 0, bound = 0;

	for (int i = 0; i < count; i++) {
		needed += !binding[i].optional;
		bound += binding[i].column >= 0;
	}
	for (int i = 0; i < count && !ret; i++) {
		if (binding[i].column >= 0 || binding[i].optional)
			continue;
		if (!rows_name(rows, 0) && !bound && needed == 1 && rows_columns(rows) == 1)
			binding[i].column = 0;
		else
			ret = column_refuse_missing(rows, binding[i].name);
	}
	return ret;
}

static bool mentions(const struct rows *rows, int column, const char *name)
{
	const char *heading = rows_name(rows, column);
	struct words words;

	heading_words(&words, heading, NULL);
	for (int i = 0; i < words.count; i++) {
		if (!words.word[i].bracketed && !strcasecmp(words.word[i].text, name))
			return true;
	}
	return same_letters(heading, strcspn(heading, "(["), name);
}

/* Whether @column may hold the input in its place. */
static int check_place(const struct rows *rows, const struct binding *binding, int count,
		       int column)
{
	const char *heading = rows_name(rows, column), *name = binding[column].name;
	double seconds;

	if (!heading || mentions(rows, column, name))
		return 0;
	for (int i = 0; i < count; i++) {
		if (binding[i].column == column || mentions(rows, column, binding[i].name))
			return fail(
				EINVAL,
				"%s: column %d is headed %s, which names %s; expected input %s there, or each input's name as a heading",
				rows_path(rows), column + 1, rows_label(rows, column).text,
				binding[i].name, name);
	}
	if (rows_columns(rows) > column + 1 && !column &&
	    heading_time(heading, rows_unit(rows, column), &seconds) == TIME_CERTAIN &&
	    !heading_time(name, NULL, &seconds))
		return fail(
			EINVAL,
			"%s: column 1 is headed %s, a time; expected input %s there, or each input's name as a heading",
			rows_path(rows), rows_label(rows, column).text, name);
	return 0;
}

int columns_bind_leading(const struct rows *rows, struct binding *binding, int count)
{
	int ret, inputs = 0, named = 0;

	while (inputs < count && !binding[inputs].optional)
		inputs++;
	if (rows_columns(rows) < inputs)
		return fail(EINVAL, "%s: found %d columns, expected the network's %d inputs",
			    rows_path(rows), rows_columns(rows), inputs);
	ret = bind_by_name(rows, binding, count, true);
	for (int i = 0; i < inputs; i++)
		named += binding[i].choice ||
			 (binding[i].column >= 0 && binding[i].column < inputs);
	if (ret || named == inputs)
		return ret;
	for (int i = 0; i < inputs; i++) {
		if (binding[i].column >= 0 && binding[i].column != i)
			return fail(
				EINVAL,
				"%s: found input %s in column %d, expected it in column %d: the leading columns are the network's inputs",
				rows_path(rows), binding[i].name, binding[i].column + 1, i + 1);
	}
	for (int i = 0; i < inputs && !ret; i++) {
		ret = binding[i].column == i ? 0 : check_place(rows, binding, count, i);
		binding[i].column = i;
	}
	return ret;
}

int columns_read(struct rows *rows, const struct binding *binding, int count, double *values)
{
	for (int i = 0; i < count; i++) {
		int column = binding[i].column;

		if (column >= 0 && rows_number(rows, column, &values[i]))
			continue;
		values[i] = NAN;
		if (column >= 0 && !(binding[i].optional && rows_missing(rows, column)))
			return rows_refuse(rows, rows_line(rows), column, rows_field(rows, column),
					   "a finite number");
	}
	return 0;
}
