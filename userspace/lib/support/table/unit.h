/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Units as headings, cells and options spell them. */
#ifndef HRPINN_TABLE_UNIT_H
#define HRPINN_TABLE_UNIT_H

#include <stdbool.h>

#define UNIT_MAX_LENGTH 23

/* Those whose units are converted. */
enum quantity {
	QUANTITY_TIME,
	QUANTITY_POWER,
	QUANTITY_VOLTAGE,
	QUANTITY_CURRENT,
	QUANTITY_ENERGY,
	QUANTITY_CHARGE,
	QUANTITIES, /* also stands for none of them */
};

/* "time", "power" and so on, as the options spell them, and their SI units. */
extern const char *const quantity_names[QUANTITIES], *const quantity_units[QUANTITIES];

/* Reads "mAh" or "milliseconds", in any letter case. @scale leads to SI units. */
enum quantity unit_of_word(const char *word, double *scale);
/* The same, or a multiple such as "0.1V". */
enum quantity unit_parse(const char *text, double *scale);

/* Whether @text is a unit of any quantity, such as "km/h"; and an SI one without a prefix. */
bool unit_is_known(const char *text);
bool unit_is_si(const char *text);
/* How many of @to make one of @from, if they differ by no more than a prefix; else 0. */
double unit_ratio(const char *from, const char *to);

/* In any letter case. @list has a space before and after each word. */
bool word_is_among(const char *word, const char *list);

#endif /* HRPINN_TABLE_UNIT_H */
