// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The files and their units are in the kernel's Documentation/ABI, under hwmon, iio and powercap. */
#include <endian.h>
#include <fnmatch.h>
#include <glob.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "support/base.h"
#include "energy/heading.h"
#include "energy/sensor.h"
#include "support/host/host.h"

#define DEVICES "/sys/{class/hwmon,bus/iio/devices,class/powercap}/*/*"

/* Of the files that a name stands for, those of the first kind here are taken. */
static const struct kind {
	const char *pattern;
	enum quantity quantity;
	double scale;
	const char *voltage; /* what stands before the number in the name of its voltage's file */
} kinds[] = {
	{ "power[0-9]*_input", QUANTITY_POWER, 1e-6, NULL },
	{ "power[0-9]*_average", QUANTITY_POWER, 1e-6, NULL },
	{ "in_power*_input", QUANTITY_POWER, 1e-3, NULL },
	{ "in_power*_raw", QUANTITY_POWER, 1e-3, NULL },
	{ "energy[0-9]*_input", QUANTITY_ENERGY, 1e-6, NULL },
	{ "energy_uj", QUANTITY_ENERGY, 1e-6, NULL },
	{ "curr[0-9]*_input", QUANTITY_CURRENT, 1e-3, "in" },
	{ "in_current*_input", QUANTITY_CURRENT, 1e-3, "in_voltage" },
	{ "in_current*_raw", QUANTITY_CURRENT, 1e-3, "in_voltage" },
};

static const struct kind *kind_of(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (!fnmatch(kinds[i].pattern, basename(path), 0))
			return &kinds[i];
	}
	return NULL;
}

static int read_number(const char *path, double *value)
{
	char *text __autofree = file_read(path, 1 << 16, NULL);

	if (!text)
		return -EIO;
	text[strcspn(text, "\n")] = '\0';
	if (!parse_number(text, value) || fabs(*value) > 1e20)
		return fail(EINVAL, "%s: found \"%.40s\"; expected a number", path, text);
	return 0;
}

/* @path up to @end, and then @rest. */
static char *respell(const char *path, const char *end, const char *rest)
{
	return xasprintf("%.*s%s", (int)(end - path), path, rest);
}

/* The first line of a file whose name respell() gives, or "". */
static char *neighbour(const char *path, const char *end, const char *rest)
{
	char *other __autofree = respell(path, end, rest);
	char *text = file_read(other, 1 << 16, NULL) ?: xstrdup("");

	text[strcspn(text, "\n")] = '\0';
	return text;
}

/* IIO gives in_power2_scale for one channel, or in_power_scale for all. */
static double iio_setting(const char *path, const char *name, double otherwise)
{
	const char *file = basename(path);
	char *own __autofree = neighbour(path, strrchr(file, '_'), name);
	char *shared __autofree =
		neighbour(path, file + 3 + strcspn(file + 3, "_0123456789"), name);
	double value;

	return parse_number(own, &value) || parse_number(shared, &value) ? value : otherwise;
}

static int attribute_open(struct attribute *attribute, const char *path, double scale)
{
	*attribute = (struct attribute){ xstrdup(path), 0, scale };
	if (strcmp(strrchr(path, '_'), "_raw"))
		return 0;
	attribute->offset = iio_setting(path, "_offset", 0);
	attribute->scale *= iio_setting(path, "_scale", NAN);
	if (isnan(attribute->scale))
		return fail(EINVAL, "%s: the sensor gives no scale for this raw value", path);
	return 0;
}

static int attribute_read(const struct attribute *attribute, double *value)
{
	int ret = read_number(attribute->path, value);

	if (!ret)
		*value = (*value + attribute->offset) * attribute->scale;
	return ret;
}

static int channel_of(const char *path)
{
	const char *file = basename(path);

	return (int)strtol(file + strcspn(file, "0123456789"), NULL, 10);
}

/* An INA3221 labels only its voltages. */
static char *label_of(const char *path)
{
	const char *file = basename(path);
	char *own = neighbour(path, strrchr(file, '_'), "_label");
	char voltage[32];

	if (*own || strncmp(file, "curr", 4) != 0)
		return own;
	free(own);
	snprintf(voltage, sizeof(voltage), "in%d_label", channel_of(path));
	return neighbour(path, file, voltage);
}

static bool is_called(const char *path, const char *wanted)
{
	const char *file = basename(path);
	char *name __autofree = neighbour(path, file, "name");
	char *label __autofree = label_of(path);
	char *directory __autofree = respell(path, file - 1, "");

	return !strcmp(wanted, "auto") || !strcasecmp(wanted, name) || !strcasecmp(wanted, label) ||
	       !strcmp(wanted, basename(directory));
}

static int refuse(const glob_t *files, const char *wanted, int matches)
{
	char list[900] = "";
	size_t size = 0;

	for (size_t i = 0; i < files->gl_pathc && size < sizeof(list); i++) {
		const char *path = files->gl_pathv[i];
		char *name __autofree = kind_of(path) ? neighbour(path, basename(path), "name") :
							NULL;
		char *label __autofree = name ? label_of(path) : NULL;

		if (name)
			size += snprintf(list + size, sizeof(list) - size, "\n  %s (%s%s%s)", path,
					 name, *label ? ", " : "", label);
	}
	return fail(matches ? EINVAL : ENOENT,
		    "--sensor %s: found %s for power, energy or current%s%s", wanted,
		    matches ? "several channels" : "no sensor", size ? "; name one of these:" : "",
		    list);
}

/* Gives the chosen file's path, or NULL. */
static char *find_file(const char *wanted)
{
	bool is_path = strchr(wanted, '/');
	char *pattern __autofree = is_path ? xasprintf("%s{,/*}", wanted) : host_path(DEVICES);
	const struct kind *best = NULL;
	const char *chosen = NULL;
	glob_t files = {};
	int matches = 0;
	char *path = NULL;

	glob(pattern, GLOB_BRACE, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		const struct kind *kind = kind_of(files.gl_pathv[i]);

		if (!kind || (best && kind > best) ||
		    (!is_path && !is_called(files.gl_pathv[i], wanted)))
			continue;
		matches = kind == best ? matches + 1 : 1;
		best = kind;
		chosen = files.gl_pathv[i];
	}
	if (matches == 1)
		path = xstrdup(chosen);
	else
		refuse(&files, wanted, matches);
	globfree(&files);
	return path;
}

char *sensor_any(void)
{
	char *pattern __autofree = host_path(DEVICES), *name = NULL;
	glob_t files = {};

	glob(pattern, GLOB_BRACE, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc && !name; i++) {
		const char *path = files.gl_pathv[i];

		if (kind_of(path))
			name = neighbour(path, basename(path), "name");
	}
	globfree(&files);
	return name;
}

/* A number in a file beside @path, or 0. */
static double setting(const char *path, const char *name)
{
	char *text __autofree = neighbour(path, basename(path), name);
	double value;

	return parse_number(text, &value) ? value : 0;
}

/* The shunt that the device tree states for the chip, or for one input of an INA3221; or 0. */
static double described_shunt(const char *path, int channel)
{
	char *directory __autofree = respell(path, basename(path), "");
	char *pattern __autofree =
		xasprintf("%s{,device/}of_node/{shunt-resistor,input@%d/shunt-resistor-micro-ohms}",
			  directory, channel - 1);
	uint32_t *cell __autofree = NULL;
	glob_t files = {};
	size_t size = 0;

	if (!glob(pattern, GLOB_BRACE, NULL, &files))
		cell = file_read(files.gl_pathv[0], sizeof(*cell), &size);
	globfree(&files);
	return cell && size == sizeof(*cell) ? be32toh(*cell) / 1e6 : 0;
}

/* An INA3221 sums its currents, as channel 4, only if their shunts are equal. */
static int set_shunt(struct sensor *sensor, const char *chip, double shunt)
{
	const char *path = sensor->value.path;
	int channel = channel_of(path) > 3 ? 1 : channel_of(path);
	char *own __autofree = xasprintf("shunt%d_resistor", channel);
	double described = described_shunt(path, channel);
	double driver = (setting(path, "shunt_resistor") ?: setting(path, own)) / 1e6;

	driver = driver ?: setting(path, "in_shunt_resistor");
	/* These drivers do not show theirs. */
	if (!driver && word_is_among(chip, " ina209 ina228 ina237 ina238 "))
		driver = described ?: INA_DEFAULT_SHUNT;
	if (!driver)
		return shunt ? fail(EINVAL, "--shunt: the driver of %s shows no shunt to correct",
				    sensor->name) :
			       0;
	if (!shunt && driver == INA_DEFAULT_SHUNT && described != driver)
		return fail(
			EINVAL,
			"%s: the driver only assumes a shunt of 10 milliohms, and many boards have 100; give the real one, such as --shunt 0.1 for a resistor marked R100 or --shunt 0.01 for R010",
			sensor->name);
	sensor->driver_shunt = driver;
	sensor->shunt = shunt ?: driver;
	sensor->value.scale *= driver / sensor->shunt;
	return 0;
}

static int open_voltage(struct sensor *sensor, const struct kind *kind, const char *chip)
{
	const char *current = sensor->value.path, *file = basename(current);
	char *path __autofree = xasprintf("%.*s%s%s", (int)(file - current), current, kind->voltage,
					  file + strcspn(kind->pattern, "[*"));

	/* From in4 on, an INA3221 gives the microvolts across its shunts. */
	if (access(path, F_OK) || (!strcmp(chip, "ina3221") && channel_of(current) > 3))
		return fail(ENOENT, "%s has no voltage beside it; give the supply's with --volts",
			    current);
	return attribute_open(&sensor->voltage, path, 1e-3);
}

int sensor_open(struct sensor *sensor, const char *wanted, double volts, double shunt)
{
	char *path __autofree = find_file(wanted);
	const struct kind *kind = path ? kind_of(path) : NULL;
	char *name __autofree = NULL;
	struct sample sample;
	int ret;

	*sensor = (struct sensor){ .volts = 1 };
	if (!kind)
		return -ENOENT;
	name = neighbour(path, basename(path), "name");
	sensor->name = xasprintf("%s%s%s", name, *name ? " " : "", basename(path));
	sensor->counter = kind->quantity == QUANTITY_ENERGY;
	sensor->range = setting(path, "max_energy_range_uj") * 1e-6;
	ret = attribute_open(&sensor->value, path, kind->scale) ?: set_shunt(sensor, name, shunt);
	if (kind->voltage && volts)
		sensor->volts = volts;
	else if (kind->voltage && !ret)
		ret = open_voltage(sensor, kind, name);
	return ret ?: sensor_read(sensor, &sample);
}

void sensor_close(struct sensor *sensor)
{
	free(sensor->name);
	free(sensor->value.path);
	free(sensor->voltage.path);
}

int sensor_read(struct sensor *sensor, struct sample *sample)
{
	uint64_t before = host_clock_ns(CLOCK_MONOTONIC);
	int ret = attribute_read(&sensor->value, &sample->value);

	sample->volts = sensor->volts;
	if (!ret && sensor->voltage.path)
		ret = attribute_read(&sensor->voltage, &sample->volts);
	if (ret)
		return ret;
	sample->time = (double)(before + host_clock_ns(CLOCK_MONOTONIC)) / 2e9;
	if (sensor->counter && sample->value < sensor->last)
		sensor->carry += sensor->range;
	sensor->last = sample->value;
	sample->value += sensor->carry;
	return 0;
}
