/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What every part of the tools uses. A function that can fail returns 0 or a
 * negative errno, or NULL, and leaves its message through fail().
 */
#ifndef HRPINN_BASE_H
#define HRPINN_BASE_H

#include <locale.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "support/portable.h"
#include "runtime/error.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))

/* memory.c: these do not return when memory runs out (see entry.h), so bound sizes first. */
void *must_have(void *memory) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size);
void *xreallocarray(void *old, size_t count, size_t size);
void *xmemdup(const void *data, size_t size);
char *xstrdup(const char *text);
char *xasprintf(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A zeroed array. */
#define NEW(type, count) ((type *)xcalloc(count, sizeof(type)))

/* Grows @array, which only APPEND() allocates, and gives its new last element, not zeroed. */
void *array_grow(void *array, size_t count, size_t size);
#define APPEND(array, count) \
	((array) = array_grow(array, count, sizeof(*(array))), &(array)[(count)++])

static inline void free_indirect(void *pointer)
{
	free(*(void **)pointer);
}

/* Frees a variable when it goes out of scope: "double *x __autofree = NEW(double, n);". */
#define __autofree __attribute__((cleanup(free_indirect)))

/* file.c: the contents end in an extra NUL; a file above @limit bytes is refused. */
void *file_read(const char *path, size_t limit, size_t *size);
/* The file appears whole or not at all, and an older one survives a failure. */
int file_write(const char *path, const void *data, size_t size);

/* number.c: the fewest digits that read back as @value. Returns the end; adds no NUL. */
#define NUMBER_TEXT_SIZE 32
char *format_float(char *text, float value);
char *format_double(char *text, double value);

struct number_text {
	char text[NUMBER_TEXT_SIZE];
};

/* The same as a string, for printf("%s", number_text(value).text). */
struct number_text number_text(double value);
locale_t c_locale(void);
/* strtod() in the C locale. */
double number_scan(const char *text, char **end);
/* The whole of @text as a finite number. Leaves no message. */
bool parse_number(const char *text, double *value);
/* Turns *@time from @unit into seconds, if that is ns, us, ms, s, min or h. */
bool to_seconds(double *time, const char *unit);

/* text.c: the candidate nearest to @word in spelling, or NULL if there are none. */
const char *nearest_name(const char *word, const char *const *candidates, size_t count);
/* The place of @name among @names, which end in NULL, or -1. */
int name_index(const char *name, const char *const *names);
/* Writes @text with control characters escaped, so that it cannot drive a terminal. */
void print_plain(FILE *stream, const char *text);

/* random.c: a seeded generator; @stream tells apart sequences from one seed. */
struct rng {
	uint64_t state;
};

struct rng rng_seed(uint64_t seed, uint64_t stream);
uint64_t rng_next(struct rng *rng);
double rng_uniform(struct rng *rng, double low, double high);
double rng_normal(struct rng *rng);
void rng_shuffle(struct rng *rng, size_t *items, size_t count);

/* statistics.c */
void sort_doubles(double *values, size_t count);
/* Interpolates between the two nearest of @count sorted values; @q is in [0, 1]. */
double sorted_quantile(const double *sorted, size_t count, double q);
double median(const double *values, size_t count);

#endif /* HRPINN_BASE_H */
