// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Ports files: a line for each port.
 *
 *	input NAME KIND KEY=VALUE...
 *	measure NAME KIND KEY=VALUE...
 *	output NAME KIND KEY=VALUE...
 *	trigger KIND KEY=VALUE...
 *
 * The keys that every kind has are read here. The others go to the kind, in the kernel, as text.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/error.h"
#include "runtime/loop_lines.h"
#include "runtime/loop.h"

#define SENSORS (1 << HRPINN_PORT_INPUT | 1 << HRPINN_PORT_MEASUREMENT)
#define ACTUATORS (1 << HRPINN_PORT_OUTPUT)
#define MAX_KEYS (HRPINN_PORT_SETTINGS + 8)
#define LIST_SIZE 200

static const char *const roles[] = { "input", "measure", "output", "trigger" };

/* @keys are those of the present line so far. */
struct parser {
	const struct hrpinn *program;
	const struct hrpinn_loop_observer *observer;
	struct hrpinn_ports_file *file;
	char *rest;
	const char *keys[MAX_KEYS];
	unsigned int key_count, setting_count;
};

static char *next_word(struct parser *parser)
{
	char *word = parser->rest + strspn(parser->rest, HRPINN_BLANKS);
	char *end = word + strcspn(word, HRPINN_BLANKS);

	parser->rest = end + !!*end;
	*end = 0;
	return word;
}

/* The name of the @i-th signal that a port of @role can have, or NULL. */
static const char *candidate(const struct parser *parser, uint32_t role, uint32_t i)
{
	const struct hrpinn_info *info = hrpinn_info(parser->program);

	if (role == HRPINN_PORT_INPUT)
		return i < info->inputs ? hrpinn_signal_name(parser->program, info->states + i) :
					  NULL;
	if (role == HRPINN_PORT_OUTPUT)
		return i < info->outputs ? hrpinn_measured_name(parser->program, info->states + i) :
					   NULL;
	return i < parser->observer->measurements && i < HRPINN_LOOP_MAX_MEASUREMENTS ?
		       hrpinn_measured_name(parser->program, parser->observer->column[i]) :
		       NULL;
}

static int find_signal(const struct parser *parser, struct hrpinn_port_spec *spec, const char *word)
{
	static const char *const sets[] = { "the model's inputs", "the observer's measurements",
					    "the model's outputs" };
	char expected[LIST_SIZE];
	size_t length = snprintf(expected, sizeof(expected), "one of %s:", sets[spec->role]);
	const char *name;

	for (; (name = candidate(parser, spec->role, spec->index)); spec->index++) {
		if (!strcmp(name, word))
			return 0;
		if (length < sizeof(expected))
			length +=
				snprintf(expected + length, sizeof(expected) - length, " %s", name);
	}
	if (!spec->index)
		strcat(expected, " there are none");
	return hrpinn_unexpected(word, expected);
}

/* A scale is often a quotient, such as 3.3/4096. */
static int read_number(const char *key, const char *text, double *value)
{
	char *end;

	*value = strtod(text, &end);
	if (end != text && *end == '/')
		*value /= strtod(end + 1, &end);
	if (end == text || *end || !isfinite(*value))
		return fail(EINVAL, "found %s=%.64s; expected a finite number, such as 0.5 or 1/3",
			    key, text);
	return 0;
}

static int read_count(const char *key, const char *text, uint32_t *count)
{
	double value;

	if (read_number(key, text, &value) || value < 0 || value > UINT32_MAX ||
	    value != (uint32_t)value)
		return fail(EINVAL, "found %s=%.64s; expected a whole number from 0 up", key, text);
	*count = (uint32_t)value;
	return 0;
}

static int read_time(const char *key, const char *text, uint64_t *ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	char *unit;
	double value = strtod(text, &unit);

	for (size_t i = 0; i < sizeof(units) / sizeof(*units); i++, value *= 1000) {
		if (!strcmp(unit, units[i]) && value >= 1 && value <= HRPINN_LOOP_MAX_START_NS) {
			*ns = (uint64_t)value;
			return 0;
		}
	}
	return fail(EINVAL, "found %s=%.64s; expected a time, such as 5ms", key, text);
}

static int copy_text(char *to, size_t size, const char *text)
{
	if (strlen(text) >= size)
		return fail(EINVAL, "\"%.32s...\" is longer than %zu bytes", text, size - 1);
	strcpy(to, text);
	return 0;
}

static int take_setting(struct parser *parser, struct hrpinn_port_spec *spec, const char *key,
			const char *value)
{
	const struct {
		const char *key;
		unsigned int roles;
		double *number;
	} common[] = {
		{ "scale", SENSORS | ACTUATORS, &spec->scale },
		{ "offset", SENSORS | ACTUATORS, &spec->offset },
		{ "min", SENSORS | ACTUATORS, &spec->low },
		{ "max", SENSORS | ACTUATORS, &spec->high },
		{ "safe", ACTUATORS, &spec->safe },
		{ "tolerate", SENSORS, NULL },
	};
	struct hrpinn_port_setting *setting;

	for (size_t i = 0; i < sizeof(common) / sizeof(*common); i++) {
		if (strcmp(key, common[i].key) != 0)
			continue;
		if (!(common[i].roles & 1U << spec->role))
			return fail(EINVAL,
				    "a line that starts with %s takes no %s=", roles[spec->role],
				    key);
		return common[i].number ? read_number(key, value, common[i].number) :
					  read_count(key, value, &spec->tolerate);
	}
	if (spec->role == HRPINN_PORT_TRIGGER && !strcmp(key, "timeout"))
		return read_time(key, value, &parser->file->trigger_ns);
	if (parser->setting_count == HRPINN_PORT_SETTINGS)
		return fail(E2BIG, "a port's address has at most %d settings",
			    HRPINN_PORT_SETTINGS);
	setting = &spec->settings[parser->setting_count++];
	return copy_text(setting->key, sizeof(setting->key), key) ?:
		       copy_text(setting->value, sizeof(setting->value), value);
}

static bool has_key(const struct parser *parser, const char *key)
{
	for (unsigned int i = 0; i < parser->key_count; i++)
		if (!strcmp(parser->keys[i], key))
			return true;
	return false;
}

/* KEY=VALUE, or KEY="A VALUE", with or without blanks around the sign. */
static int read_setting(struct parser *parser, struct hrpinn_port_spec *spec)
{
	char *key = parser->rest, *end = key + strcspn(key, HRPINN_BLANKS "=");
	char *sign = end + strspn(end, HRPINN_BLANKS), *value;

	if (*sign != '=' || end == key)
		return hrpinn_unexpected(next_word(parser), "a setting, such as scale=2");
	*end = 0;
	parser->rest = sign + 1 + strspn(sign + 1, HRPINN_BLANKS);
	if (*parser->rest == '"') {
		parser->rest++;
		value = strsep(&parser->rest, "\"");
		if (!parser->rest)
			return fail(EINVAL, "the quote after %.32s= is not closed", key);
	} else {
		value = next_word(parser);
	}
	if (!*value)
		return fail(EINVAL, "%.32s= has no value", key);
	if (has_key(parser, key))
		return fail(EINVAL, "%.32s= is given twice", key);
	parser->keys[parser->key_count++] = key;
	return take_setting(parser, spec, key, value);
}

static int check_port(const struct parser *parser, const struct hrpinn_port_spec *spec)
{
	const struct hrpinn_ports_file *file = parser->file;

	if (spec->role == HRPINN_PORT_OUTPUT && !has_key(parser, "safe"))
		return fail(EINVAL, "an output needs safe=, its value when no loop is running");
	if (!spec->scale)
		return fail(EINVAL, "the scale is 0");
	if (spec->low >= spec->high)
		return fail(EINVAL, "min= is not below max=");
	for (uint32_t i = 0; i < file->count && spec->role != HRPINN_PORT_OUTPUT; i++)
		if (file->spec[i].role == spec->role && file->spec[i].index == spec->index)
			return fail(EINVAL, "line %u has a port for %s already", file->line[i],
				    file->signal[i]);
	return 0;
}

static int read_port(struct parser *parser, struct hrpinn_port_spec *spec, char *signal)
{
	const char *word = next_word(parser);
	int ret = 0;

	*spec = (struct hrpinn_port_spec){ .scale = 1, .low = -INFINITY, .high = INFINITY };
	while (strcmp(word, roles[spec->role]) != 0)
		if (spec->role++ == HRPINN_PORT_TRIGGER)
			return hrpinn_unexpected(word, "input, measure, output or trigger");
	if (spec->role != HRPINN_PORT_TRIGGER) {
		word = next_word(parser);
		ret = find_signal(parser, spec, word);
	}
	ret = ret ?: copy_text(signal, HRPINN_SIGNAL_NAME_SIZE, word);
	if (ret)
		return ret;

	word = next_word(parser);
	if (!*word || word[strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789_-")])
		return hrpinn_unexpected(word, "a kind of port: gpio, encoder, pwm, iio or can");
	ret = copy_text(spec->kind, sizeof(spec->kind), word);
	while (!ret && *(parser->rest += strspn(parser->rest, HRPINN_BLANKS)))
		ret = read_setting(parser, spec);
	return ret ?: check_port(parser, spec);
}

static int read_line(void *context, char *line, unsigned int number)
{
	struct parser *parser = context;
	struct hrpinn_ports_file *file = parser->file;
	int ret;

	if (file->count == HRPINN_MAX_PORTS)
		return fail(E2BIG, "a loop has at most %d ports", HRPINN_MAX_PORTS);
	parser->rest = line;
	parser->key_count = 0;
	parser->setting_count = 0;
	ret = read_port(parser, &file->spec[file->count], file->signal[file->count]);
	file->line[file->count++] = number;
	return ret;
}

struct hrpinn_ports_file *hrpinn_ports_file_read(const struct hrpinn *program,
						 const struct hrpinn_loop_observer *observer,
						 const char *path)
{
	struct hrpinn_ports_file *file = calloc(1, sizeof(*file));
	struct parser parser = { .program = program, .observer = observer, .file = file };
	int ret;

	if (file)
		file->path = strdup(path);
	if (!file || !file->path)
		ret = fail(ENOMEM, "%s: %m", path);
	else
		ret = hrpinn_read_lines(path, "a ports file", read_line, &parser);
	if (!ret && !file->count)
		ret = fail(EINVAL, "%s has no port", path);
	if (!ret)
		return file;
	hrpinn_ports_file_free(file);
	errno = -ret;
	return NULL;
}

void hrpinn_ports_file_free(struct hrpinn_ports_file *file)
{
	if (file)
		free(file->path);
	free(file);
}

int hrpinn_loop_read_ports(const struct hrpinn *program,
			   const struct hrpinn_loop_observer *observer, const char *path,
			   struct hrpinn_port_spec *ports)
{
	struct hrpinn_ports_file *file = hrpinn_ports_file_read(program, observer, path);
	int count;

	if (!file)
		return -errno;
	count = (int)file->count;
	memcpy(ports, file->spec, file->count * sizeof(*ports));
	hrpinn_ports_file_free(file);
	return count;
}
