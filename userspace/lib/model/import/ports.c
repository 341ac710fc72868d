// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Names, scaling and a plant for an imported network. */
#include <math.h>
#include <string.h>

#include "model/import/import.h"

static void rename_ports(struct port *port, const struct port *like, int count)
{
	for (int i = 0; i < count; i++)
		memcpy(port[i].name, like[i].name, sizeof(port[i].name));
}

static int attach_plant(struct model *model, const struct hrpinn_import_options *options)
{
	const char *origin = options->plant ?: "the plant";
	struct plant *plant = options->plant ? plant_read(options->plant) :
					       plant_parse_file(options->plant_text, origin);
	struct model *joined;

	if (!plant)
		return -EINVAL;
	joined = model_create(plant, net_copy(model->net));
	if (!joined)
		return fail_in(-EINVAL, "%s", origin);
	rename_ports(model->in, joined->in, model->net->in);
	rename_ports(model->out, joined->out, model->net->out);
	joined->plant = model->plant;
	model->plant = plant;
	model_free(joined);
	return 0;
}

/* A name, or "v[3]" for v_0 to v_2. Gives how many ports that makes, and names those below @room. */
static int spell_names(struct port *port, int room, char *word)
{
	static const char letters[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
	char *name = word + strspn(word, " "), *end = name + strspn(name, letters), *rest = end;
	long count = *end == '[' ? strtol(end + 1, &rest, 10) : 1;
	bool vector = *end == '[';

	rest += vector && *rest == ']';
	if (end == name || strspn(name, "0123456789") || rest[strspn(rest, " ")] ||
	    (vector && rest[-1] != ']') || count < 1 || count > NET_MAX_WIDTH ||
	    end - name + 5 * vector >= (long)sizeof(port->name))
		return fail(EINVAL,
			    "found \"%s\", expected a short name such as speed, or v[3] for three",
			    word);
	*end = '\0';
	for (int k = 0; k < MIN(count, room); k++) {
		memset(port[k].name, 0, sizeof(port[k].name));
		snprintf(port[k].name, sizeof(port[k].name), vector ? "%s_%d" : "%s", name, k);
	}
	return (int)count;
}

static int set_names(struct port *port, int count, const char *names, const char *side)
{
	char *copy __autofree = names ? xstrdup(names) : NULL;
	int done = 0;

	for (char *rest = copy; rest && done <= count;) {
		int more = spell_names(port + done, count - done, strsep(&rest, ","));

		if (more < 0)
			return fail_in(more, "--%s-names", side);
		done += more;
	}
	if (names && done != count)
		return fail(EINVAL, "--%s-names has too %s names; the network has %d %ss", side,
			    done < count ? "few" : "many", count, side);
	return 0;
}

static const char *port_name(const struct model *model, int k)
{
	return k < model->net->in ? model->in[k].name : model->out[k - model->net->in].name;
}

int import_name_ports(const struct import *import, struct model *model)
{
	const struct hrpinn_import_options *options = import->options;
	const struct net *net = model->net;

	if (!net)
		return fail(EINVAL, "%s: the model has no network", import->path);
	if (options->plant || options->plant_text)
		return attach_plant(model, options);
	if (!options->input_names && !options->output_names)
		return 0;
	if (model->plant)
		return fail(EINVAL, "%s: its plant names the network's inputs and outputs",
			    import->path);
	if (set_names(model->in, net->in, options->input_names, "input") ||
	    set_names(model->out, net->out, options->output_names, "output"))
		return -EINVAL;
	for (int k = 0; k < net->in + net->out; k++)
		for (int other = 0; other < k; other++)
			if (!strcmp(port_name(model, k), port_name(model, other)))
				return fail(EINVAL, "two signals have the name %s",
					    port_name(model, k));
	return 0;
}

static double take(const struct hrpinn_numbers *given, int i, double otherwise)
{
	return given->count ? given->value[i % given->count] : otherwise;
}

/* @list is the offsets, scales, lows and highs. They go around a scaling that came @within the file. */
static int set_scaling(struct port *port, int count, const struct hrpinn_numbers *list, bool within,
		       const char *side)
{
	static const char *const names[] = { "offset", "scale", "low", "high" };

	for (size_t k = 0; k < ARRAY_SIZE(names); k++)
		if (list[k].count > 1 && list[k].count != (size_t)count)
			return fail(
				EINVAL,
				"--%s-%s has %zu numbers; expected one, or one for each of the network's %d %ss",
				side, names[k], list[k].count, count, side);
	for (int i = 0; i < count; i++, port++) {
		const struct port outer = { .offset = take(&list[0], i, within ? 0 : port->offset),
					    .scale = take(&list[1], i, within ? 1 : port->scale) };

		port->offset = within ? port_restore(&outer, port->offset) : outer.offset;
		port->scale = within ? outer.scale * port->scale : outer.scale;
		port->low = take(&list[2], i, port->low);
		port->high = take(&list[3], i, port->high);
	}
	return 0;
}

int import_scale_ports(const struct import *import, struct model *model)
{
	const struct hrpinn_import_options *given = import->options;
	const struct hrpinn_numbers in[4] = { given->input_offset, given->input_scale,
					      given->input_low, given->input_high };
	const struct hrpinn_numbers out[4] = { given->output_offset, given->output_scale };

	for (int i = 0; given->no_hold && i < model->net->in; i++)
		net_set_hold(model->net, i, -INFINITY, INFINITY);
	if (model->plant && import->library && !given->no_scaling &&
	    !(in[0].count + in[1].count && out[0].count + out[1].count))
		return fail(
			EINVAL,
			"%s does not say how the plant's signals were scaled for training: give --input-offset and --input-scale, and --output-offset and --output-scale, where physical = offset + scale * network's value; or say --no-scaling",
			import->path);
	return set_scaling(model->in, model->net->in, in, import->library, "input")		?:
		       set_scaling(model->out, model->net->out, out, import->library, "output") ?:
		       model_check_ports(model);
}
