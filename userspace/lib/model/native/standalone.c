// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <float.h>
#include <math.h>
#include <string.h>

#include "model/hrpinn_control.h"
#include "model/native/generate.h"
#include "model/native/standalone.h"
#include "model/native/texts.h"
#include "runtime/hrpinn_jacobian.h"
#include "support/encode.h"

#define FLOAT_OUTPUTS (1 << 16)
#define SPARE_FLOATS HRPINN_LANES

/* How much of each of the memory's arrays the programs so far take. */
struct extent {
	size_t reals, floats, room;
};

/* The name of a file, with all but letters and digits as underscores. */
static char *prefix_of(const char *path)
{
	const char *name = basename(path), *dot = strrchr(name, '.');
	int length = (int)MIN(dot ? (size_t)(dot - name) : strlen(name), 40);
	bool clashes = !isalpha((unsigned char)*name) || !strncmp(name, "plain", 5) ||
		       !strncmp(name, "linear", 6) || !strncmp(name, "compute", 7) ||
		       !strncmp(name, "float", 5);
	char *prefix = xasprintf("%s%.*s", clashes ? "model_" : "", length, name);

	for (char *c = prefix; *c; c++)
		if (!isalnum((unsigned char)*c))
			*c = '_';
	return prefix;
}

static int check_single(__u64 bits)
{
	double size = fabs(double_of(bits));

	if (size == 0 || !isfinite(size) || (size >= FLT_MIN && size <= FLT_MAX))
		return 0;
	return fail(
		ERANGE,
		"the model's constant %g is beyond a float; export it in double precision, or choose other units",
		double_of(bits));
}

static int check_constants(const struct hrpinn_header *program)
{
	int ret = 0;

	for (int i = 0; !ret && i < program->hidden + program->tunables + program->constants; i++)
		ret = check_single(hrpinn_values(program)[i]);
	for (const struct hrpinn_op *op = hrpinn_ops(program);
	     op < hrpinn_entry_ops(program, HRPINN_ENTRY_RANGE); op++) {
		const struct hrpinn_term *term = op_data(program, op);

		for (__u32 k = 0; !ret && op->code == HRPINN_OP_TERMS && k < op->count; k++)
			ret = check_single(term[k].weight);
		for (__u32 k = 0; !ret && op->code == HRPINN_OP_ELEMENT && k < op->count; k++)
			ret = check_single(((const __u64 *)term)[k]);
	}
	return ret;
}

/* C has no empty arrays, so each list ends in a spare zero. */
static void put_program(FILE *out, const struct hrpinn_header *program, const char *name,
			struct extent *extent)
{
	char *entries __autofree = generate_entries(program, DIALECT_STANDALONE, name);
	unsigned int values = program->hidden + program->tunables + program->constants;
	bool floats = program->version == HRPINN_PROGRAM_VERSION;
	struct hrpinn_doubles first = hrpinn_doubles(program);

	fprintf(out, "%sstatic const real %s_values[] = {", entries, name);
	for (unsigned int i = 0; i < values; i++) {
		fputs(i % 4 ? " " : "\n\t", out);
		put_real(out, hrpinn_values(program)[i]);
		fputc(',', out);
	}
	fprintf(out, " 0\n};\nstatic const unsigned short %s_sources[] = { ", name);
	for (unsigned int j = 0; j < program->outputs; j++)
		fprintf(out, "%u, ",
			floats ? program->output_register + j : hrpinn_outputs(program)[j].source);
	fprintf(out,
		"0 };\nstatic const struct layout %s_layout = { %zu, %zu, %zu, %u, %u, %u, %u, %u, %u, %s_values, %s_sources };\n\n",
		name, extent->reals, extent->floats, extent->reals + first.end, first.inputs,
		first.tunables, values, program->hidden, program->outputs,
		program->flags | (floats ? FLOAT_OUTPUTS : 0), name, name);
	extent->reals += first.end + program->history;
	extent->floats += program->registers + SPARE_FLOATS;
	for (const struct hrpinn_op *op = hrpinn_ops(program);
	     op < hrpinn_entry_ops(program, HRPINN_ENTRIES); op++)
		if (op->code == HRPINN_OP_PIECES)
			extent->room = MAX(extent->room, 2 * (size_t)op->inputs);
}

static void put_names(FILE *out, const char *prefix, const char *kind,
		      const struct hrpinn_signal *signal, unsigned int count)
{
	fprintf(out, "const char *const %s_%s_names[] = { ", prefix, kind);
	for (unsigned int i = 0; i < count; i++) {
		put_literal(out, signal[i].name);
		fputs(", ", out);
	}
	fputs("NULL };\n", out);
}

static void put_bounds(FILE *out, const struct hrpinn_header *program, bool high)
{
	fprintf(out, "static const real tunable_%s[] = { ", high ? "high" : "low");
	for (const struct hrpinn_signal *s = hrpinn_tunables(program);
	     s < hrpinn_tunables(program) + program->tunables; s++) {
		if (s->flags & HRPINN_SIGNAL_BOUNDED)
			put_real(out, high ? s->high : s->low);
		else
			fputs(high ? "REAL_INFINITY" : "-REAL_INFINITY", out);
		fputs(", ", out);
	}
	fputs("0 };\n", out);
}

static void put_signals(FILE *out, const struct hrpinn_header *program, const char *prefix)
{
	const struct hrpinn_signal *state = hrpinn_signals(program),
				   *input = state + program->states;

	put_names(out, prefix, "state", state, program->states);
	put_names(out, prefix, "input", input, program->inputs);
	put_names(out, prefix, "output", hrpinn_outputs(program), program->outputs);
	put_names(out, prefix, "parameter", hrpinn_tunables(program), program->tunables);
	put_bounds(out, program, false);
	put_bounds(out, program, true);
	fputs("static const unsigned short start_source[] = { ", out);
	for (unsigned int i = 0; i < program->states; i++)
		fprintf(out, "%u, ", state[i].flags & HRPINN_SIGNAL_STARTS ? state[i].source : 0);
	fputs("0 };\nstatic const char optional_inputs[] = { ", out);
	for (unsigned int i = 0; i < program->inputs; i++)
		fprintf(out, "%d, ", !!(input[i].flags & HRPINN_SIGNAL_OPTIONAL));
	fputs("0 };\n", out);
}

/* Each entry's place in its matrix, times 4, plus that matrix's number from A to D. */
static int put_places(FILE *out, const struct hrpinn_header *program)
{
	struct hrpinn *handle = hrpinn_open_image(program, program->size, HRPINN_BACKEND_USER);
	struct hrpinn_jacobian *jacobian = handle ? hrpinn_jacobian_open(handle) : NULL;
	const struct hrpinn_sparsity *of = jacobian ? hrpinn_jacobian_sparsity(jacobian) : NULL;
	int ret = of ? 0 : -errno;

	fputs("static const uint32_t entry_place[] = { ", out);
	for (uint32_t k = 0; of && k < of->entries; k++) {
		uint32_t lower = of->row[k] >= of->states, right = of->column[k] >= of->states;
		uint32_t row = of->row[k] - lower * of->states,
			 column = of->column[k] - right * of->states;

		fprintf(out, "%u, ",
			4 * (row * (right ? of->inputs : of->states) + column) + 2 * lower + right);
	}
	fputs("0 };\n", out);
	hrpinn_jacobian_close(jacobian);
	hrpinn_close(handle);
	return ret;
}

/* NULL if the model has none in terms of its named states alone, or none that fit a program. */
static struct hrpinn_header *jacobians_of(const struct hrpinn_model *model,
					  const struct hrpinn_header *plain,
					  const struct hrpinn_compile_options *options)
{
	struct hrpinn_header *program = NULL;
	struct hrpinn_model *derived;
	size_t size;

	if (!plain->states || plain->hidden || plain->history ||
	    plain->flags & HRPINN_PROGRAM_OUTPUTS_FIRST)
		return NULL;
	derived = hrpinn_model_with_jacobians(model);
	if (derived)
		program = hrpinn_model_compile(derived, options, &size);
	hrpinn_model_free(derived);
	return program;
}

static void expand(struct standalone *standalone, const char *programs, const struct extent *extent,
		   bool single, bool jacobians)
{
	const struct hrpinn_header *program = standalone->program;
	char *macro __autofree = xstrdup(standalone->prefix);
	const struct number_text step = number_text(double_of(program->step));
	const size_t sizes[] = { program->states,   program->inputs, program->outputs,
				 program->tunables, extent->reals,   extent->floats,
				 extent->room };
	char size[ARRAY_SIZE(sizes)][24];
	const struct substitution values[] = { { "STATES", size[0] },
					       { "INPUTS", size[1] },
					       { "OUTPUTS", size[2] },
					       { "TUNABLES", size[3] },
					       { "REALS", size[4] },
					       { "FLOATS", size[5] },
					       { "ROOM", size[6] },
					       { "STEP", step.text },
					       { "PREFIX", standalone->prefix },
					       { "MACRO", macro },
					       { "REAL", single ? "float" : "double" },
					       { "SINGLE", single ? "1" : "0" },
					       { "HAS_JACOBIANS", jacobians ? "1" : "0" },
					       { "PROGRAMS", programs },
					       {} };

	for (size_t k = 0; k < ARRAY_SIZE(sizes); k++)
		snprintf(size[k], sizeof(size[k]), "%zu", sizes[k]);
	for (char *c = macro; *c; c++)
		*c = (char)toupper(*c);
	standalone->header = text_expand("standalone.h.in", values);
	standalone->source = text_expand("standalone.c.in", values);
}

int standalone_create(struct standalone *standalone, const struct hrpinn_model *model,
		      const char *path, const struct hrpinn_compile_options *options,
		      unsigned int flags)
{
	struct hrpinn_header *linear __autofree = NULL, *program;
	struct extent extent = { .room = 1 };
	struct buffer buffer;
	size_t size;
	FILE *out;
	int ret;

	program = hrpinn_model_compile(model, options, &size);
	*standalone = (struct standalone){ .program = program };
	if (!program)
		return -errno;
	ret = flags & STANDALONE_SINGLE ? check_constants(program) : 0;
	if (ret)
		return ret;
	if (flags & STANDALONE_JACOBIANS)
		linear = jacobians_of(model, program, options);
	standalone->prefix = prefix_of(path);
	out = buffer_open(&buffer);
	put_program(out, program, "plain", &extent);
	put_signals(out, program, standalone->prefix);
	if (linear) {
		put_program(out, linear, "linear", &extent);
		ret = put_places(out, linear);
	}
	buffer_close(&buffer);
	expand(standalone, buffer.data, &extent, flags & STANDALONE_SINGLE, linear);
	free(buffer.data);
	return ret;
}

void standalone_release(struct standalone *standalone)
{
	free(standalone->prefix);
	free(standalone->program);
	free(standalone->header);
	free(standalone->source);
}
