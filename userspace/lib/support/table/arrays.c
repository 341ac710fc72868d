// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dlfcn.h>
#include <endian.h>
#include <math.h>
#include <matio.h>
#include <pthread.h>
#include <string.h>

#include "support/entry.h"
#include "support/table/arrays.h"
#include "support/table/split.h"
#include "support/table/table.h"

#define MAX_NESTING 8
#define HEADER_SIZE 128

/* libmatio brings HDF5 and dozens of other libraries, so it is loaded only for such a file. */
static void *library;

#define MATIO(function) ((typeof(function) *)dlsym(library, #function))

/* libmatio reports damage only to its log. HDF5 takes one caller at a time. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool damaged;

static void on_log(int level, char *message __attribute__((unused)))
{
	damaged |= level & (MATIO_LOG_LEVEL_ERROR | MATIO_LOG_LEVEL_CRITICAL);
}

static int load_matio(const char *path)
{
	library = library ?: dlopen(MATIO_SONAME, RTLD_NOW | RTLD_LOCAL);
	if (!library)
		return fail(ELIBACC, "%s: a MATLAB file needs libmatio installed: %s", path,
			    dlerror());
	/* Versions differ on whether the message is const. */
	MATIO(Mat_LogInitFunc)("hrpinn", (void *)on_log);
	return 0;
}

static double element(const matvar_t *variable, size_t i)
{
	const void *data = variable->data;

	switch (variable->data_type) {
	case MAT_T_DOUBLE:
		return ((const double *)data)[i];
	case MAT_T_SINGLE:
		return ((const float *)data)[i];
	case MAT_T_INT8:
		return ((const int8_t *)data)[i];
	case MAT_T_UINT8:
		return ((const uint8_t *)data)[i];
	case MAT_T_INT16:
		return ((const int16_t *)data)[i];
	case MAT_T_UINT16:
		return ((const uint16_t *)data)[i];
	case MAT_T_INT32:
		return ((const int32_t *)data)[i];
	case MAT_T_UINT32:
		return ((const uint32_t *)data)[i];
	case MAT_T_INT64:
		return (double)((const int64_t *)data)[i];
	case MAT_T_UINT64:
		return (double)((const uint64_t *)data)[i];
	default:
		return NAN;
	}
}

static bool is_real_matrix(const matvar_t *variable)
{
	return variable->class_type >= MAT_C_DOUBLE && variable->class_type <= MAT_C_UINT64 &&
	       !variable->isComplex && variable->rank == 2 && variable->dims[0] &&
	       variable->dims[1];
}

static bool is_structure(const matvar_t *variable)
{
	return variable->class_type == MAT_C_STRUCT && variable->rank == 2 &&
	       variable->dims[0] == 1 && variable->dims[1] == 1;
}

static const matvar_t *member(const matvar_t *structure, size_t i)
{
	return MATIO(Mat_VarGetStructFieldByIndex)((matvar_t *)structure, i, 0);
}

/* Counts from the header alone, so that an absurd size is refused before it is read. */
static double cells_of(const matvar_t *variable, int depth)
{
	double cells = 1;

	if (!variable || !variable->dims)
		return 0;
	for (int i = 0; i < variable->rank; i++)
		cells *= (double)variable->dims[i];
	if (!is_structure(variable) || depth == MAX_NESTING)
		return cells;
	for (size_t i = 0; i < MATIO(Mat_VarGetNumberOfFields)((matvar_t *)variable); i++)
		cells += cells_of(member(variable, i), depth + 1);
	return cells;
}

/* Samples run along the longer side. The columns of a matrix y are y1, y2 and so on. */
static void add_matrix(struct arrays *arrays, const matvar_t *variable, const char *name)
{
	bool tall = variable->dims[0] >= variable->dims[1];
	size_t length = variable->dims[!tall], columns = variable->dims[tall];

	if (!variable->data || variable->nbytes < length * columns * variable->data_size) {
		damaged = true;
		return;
	}
	for (size_t c = 0; c < columns; c++) {
		struct array *array = APPEND(arrays->array, arrays->count);

		array->name = columns > 1 ? xasprintf("%s%zu", name, c + 1) : xstrdup(name);
		array->owned = NEW(double, length);
		array->value = array->owned;
		array->length = length;
		for (size_t i = 0; i < length; i++)
			array->owned[i] =
				element(variable, tall ? c * length + i : i * columns + c);
	}
}

static void add_variable(struct arrays *arrays, const matvar_t *variable, const char *name,
			 int depth)
{
	if (!variable || !variable->dims)
		return;
	if (is_real_matrix(variable))
		add_matrix(arrays, variable, name);
	if (!is_structure(variable) || depth == MAX_NESTING)
		return;
	for (size_t i = 0; i < MATIO(Mat_VarGetNumberOfFields)((matvar_t *)variable); i++) {
		char *path __autofree = xasprintf(
			"%s.%s", name, MATIO(Mat_VarGetStructFieldnames)(variable)[i] ?: "");

		add_variable(arrays, member(variable, i), path, depth + 1);
	}
}

/* When one structure holds everything, its members go by their own names. */
static void drop_common_prefix(struct arrays *arrays)
{
	const char *dot;

	while ((dot = strchr(arrays->array[0].name, '.'))) {
		size_t length = dot + 1 - arrays->array[0].name;

		for (size_t i = 1; i < arrays->count; i++) {
			if (strncmp(arrays->array[i].name, arrays->array[0].name, length) != 0)
				return;
		}
		for (size_t i = 0; i < arrays->count; i++) {
			char *name = arrays->array[i].name;

			memmove(name, name + length, strlen(name + length) + 1);
		}
	}
}

static int read_variables(struct arrays *arrays, mat_t *file, const char *path)
{
	double cells = 0;

	for (matvar_t *variable; !damaged && (variable = MATIO(Mat_VarReadNextInfo)(file));) {
		bool wanted = variable->name && variable->dims &&
			      (is_real_matrix(variable) || is_structure(variable));

		cells += wanted ? cells_of(variable, 0) : 0;
		if (wanted && cells <= TABLE_MAX_CELLS) {
			damaged |= MATIO(Mat_VarReadDataAll)(file, variable) != 0;
			if (!damaged)
				add_variable(arrays, variable, variable->name, 0);
		}
		MATIO(Mat_VarFree)(variable);
		if (cells > TABLE_MAX_CELLS || arrays->count > TABLE_MAX_COLUMNS)
			return fail(EFBIG,
				    "%s: found more than %d numbers or %d columns, the limit", path,
				    TABLE_MAX_CELLS, TABLE_MAX_COLUMNS);
	}
	if (damaged)
		return fail(EINVAL, "%s: the MATLAB file is damaged or cut short", path);
	if (!arrays->count)
		return fail(
			EINVAL,
			"%s: found no real vector or matrix; save a table or a timeseries as its columns, or as CSV",
			path);
	drop_common_prefix(arrays);
	return 0;
}

/* libmatio pads a variable that the file's end cuts. In version 5, each starts with its size. */
static bool is_cut_short(const char *path)
{
	FILE *stream = fopen(path, "re");
	unsigned char header[HEADER_SIZE] = "";
	off_t at = HEADER_SIZE, size;
	uint32_t tag[2];
	bool big_endian;

	if (!stream)
		return false;
	size = fread(header, sizeof(header), 1, stream) && !fseeko(stream, 0, SEEK_END) ?
		       ftello(stream) :
		       0;
	big_endian = header[HEADER_SIZE - 2] == 'M';
	if (memcmp(header, "MATLAB 5", 8) != 0)
		at = size;
	while (at < size && !fseeko(stream, at, SEEK_SET) && fread(tag, sizeof(tag), 1, stream))
		at += (off_t)sizeof(tag) + (big_endian ? be32toh(tag[1]) : le32toh(tag[1]));
	fclose(stream);
	return at != size;
}

static int read_file(struct arrays *arrays, const char *path)
{
	mat_t *file;
	int ret;

	damaged = is_cut_short(path);
	file = MATIO(Mat_Open)(path, MAT_ACC_RDONLY);
	if (!file)
		return fail(EINVAL, "%s: the MATLAB file is damaged, or is not a regular file",
			    path);
	ret = read_variables(arrays, file, path);
	MATIO(Mat_Close)(file);
	return ret;
}

/* The lock is released even if memory runs out. */
static int read_locked(struct arrays *arrays, const char *path)
{
	LIBRARY_ENTRY(-ENOMEM);

	return load_matio(path) ?: read_file(arrays, path);
}

int arrays_read_matlab(struct arrays *arrays, const char *path)
{
	int ret;

	pthread_mutex_lock(&lock);
	ret = read_locked(arrays, path);
	pthread_mutex_unlock(&lock);
	return ret;
}

void arrays_release(struct arrays *arrays)
{
	for (size_t i = 0; i < arrays->count; i++) {
		free(arrays->array[i].name);
		free(arrays->array[i].owned);
	}
	free(arrays->array);
}
