// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Each double that an op gives becomes a variable, so only true dependencies bind the order. A
 * branch ends the stretch within which a compiler can overlap the ops' latencies. So the ops are
 * put in rounds: all that can be computed without repairing a doubtful result, and then one branch
 * to the repairs of them all.
 */
#include <string.h>

#include "model/native/statement.h"
#include "support/encode.h"

#define MOST_OPS 600 /* of one function, which bounds its stack and the time to compile it */
#define MOST_BATCH_OPS 200

static const char *const entry_names[HRPINN_ENTRIES] = { "step", "output", "range" };

/* An op in its function. */
struct line {
	const struct hrpinn_op *op;
	struct buffer compute, doubt, repair;
	int round, ready; /* when it is computed, and when its results may be used */
};

/* The ops from @first up to @end. @wanted marks the doubles that are read after them. */
struct part {
	const struct hrpinn_op *first, *end;
	bool *wanted;
};

static size_t double_count(const struct hrpinn_header *program)
{
	return hrpinn_doubles(program).end;
}

/* Turns the doubles that are @wanted after the ops into those that are wanted before them. */
static void trace_back(const struct hrpinn_header *program, const struct hrpinn_op *first,
		       const struct hrpinn_op *end, bool *wanted)
{
	while (end != first) {
		const struct hrpinn_op *op = --end;

		for (__u32 k = 0; op_writes_doubles(op) && k < op->outputs; k++)
			wanted[op->dst + k] = false;
		for (__u32 k = 0; op_reads_doubles(op) && k < hrpinn_op_sources(op); k++)
			wanted[hrpinn_op_source(program, op, k)] = true;
	}
}

static bool *wanted_after(const struct hrpinn_header *program, int entry)
{
	bool *wanted = NEW(bool, double_count(program));

	if (program->version == HRPINN_PROGRAM_VERSION)
		return wanted;
	if (entry == HRPINN_ENTRY_RANGE && program->ops[entry])
		wanted[program->range_register] = true;
	if (entry != HRPINN_ENTRY_OUTPUT)
		return wanted;
	for (int later = 0; program->flags & HRPINN_PROGRAM_OUTPUTS_FIRST && later < HRPINN_ENTRIES;
	     later++) {
		bool *read __autofree = later == entry ? NULL : wanted_after(program, later);

		if (read)
			trace_back(program, hrpinn_entry_ops(program, later),
				   hrpinn_entry_ops(program, later + 1), read);
		for (size_t i = 0; read && i < double_count(program); i++)
			wanted[i] |= read[i];
	}
	for (__u32 j = 0; j < program->outputs; j++)
		wanted[hrpinn_outputs(program)[j].source] = true;
	return wanted;
}

/* Ops that use the floats keep their order, and one that changes the states follows all before it. */
static void schedule(struct line *line, const struct line *lines, const struct part *part,
		     const struct generator *generator, int *floats_ready, int *all_ready)
{
	const struct hrpinn_op *op = line->op;
	bool uses_floats = !op_reads_doubles(op) || !op_writes_doubles(op);

	line->round = op_type(op)->writes == WRITES_STATES ? *all_ready :
		      uses_floats			   ? *floats_ready :
							     0;
	for (__u32 k = 0; op_reads_doubles(op) && k < hrpinn_op_sources(op); k++) {
		const struct hrpinn_op *writer =
			generator->writer[hrpinn_op_source(generator->program, op, k)];

		if (writer)
			line->round = MAX(line->round, lines[writer - part->first].ready);
	}
	line->ready = line->round + (line->doubt.size && !*generator->lane);
	if (uses_floats)
		*floats_ready = line->ready;
	*all_ready = MAX(*all_ready, line->ready);
}

/* Writes the text of each op, declares its results, and gives the last round. */
static int prepare_lines(FILE *declare, const struct generator *generator, const struct part *part,
			 struct line *lines)
{
	int floats_ready = 0, all_ready = 0;

	for (const struct hrpinn_op *op = part->first; op < part->end; op += 1 + op->skip) {
		struct line *line = &lines[op - part->first];
		const struct statement to = { declare, buffer_open(&line->compute),
					      buffer_open(&line->doubt),
					      buffer_open(&line->repair) };

		line->op = op;
		put_statement(&to, generator, op);
		buffer_close(&line->compute);
		buffer_close(&line->doubt);
		buffer_close(&line->repair);
		schedule(line, lines, part, generator, &floats_ready, &all_ready);
		for (__u32 k = 0; op_writes_doubles(op) && k < op->outputs; k++)
			generator->writer[op->dst + k] = op;
	}
	return all_ready;
}

/* Stores those of @line's results that are wanted later, and that are @read before or not. */
static void put_stores(FILE *out, const struct generator *generator, const struct part *part,
		       const struct line *line, const bool *read, bool when)
{
	for (__u32 k = 0; op_writes_doubles(line->op) && k < line->op->outputs; k++) {
		__u32 number = line->op->dst + k;

		if (generator->writer[number] != line->op || !part->wanted[number] ||
		    read[number] != when)
			continue;
		fputs(*generator->lane ? "\tEACH_LANE " : "\t", out);
		put_double_place(out, generator, number);
		fputs(" = ", out);
		put_double(out, generator, number);
		fputs(";\n", out);
	}
}

static void put_repairs(FILE *out, const struct line *lines, size_t count, int round)
{
	const char *before = "\tif (rarely(";

	for (size_t k = 0; k < count; k++) {
		if (lines[k].doubt.size && lines[k].round == round) {
			fprintf(out, "%s%s", before, lines[k].doubt.data);
			before = " | ";
		}
	}
	if (*before == '\t')
		return;
	fputs(")) {\n", out);
	for (size_t k = 0; k < count; k++)
		if (lines[k].doubt.size && lines[k].round == round)
			fprintf(out, "\t\t%s\n", lines[k].repair.data);
	fputs("\t}\n", out);
}

static void put_rounds(FILE *out, const struct generator *generator, const struct part *part,
		       const struct line *lines, int last, const bool *read)
{
	size_t count = part->end - part->first;

	for (int round = 0; round <= last; round++) {
		for (const struct line *line = lines; line < lines + count; line++) {
			if (line->op && line->round == round)
				fprintf(out, "\t%s\n", line->compute.data);
			if (line->op && line->ready == round)
				put_stores(out, generator, part, line, read, false);
		}
		put_repairs(out, lines, count, round);
	}
}

/* A batch repairs nothing: a doubt is a fault, which sends each trajectory on alone. */
static void put_lanes(FILE *out, const struct generator *generator, const struct part *part,
		      const struct line *lines, const bool *read)
{
	size_t count = part->end - part->first;
	bool open = false;

	for (const struct line *line = lines; line < lines + count; line++) {
		if (!line->op)
			continue;
		if (open && !op_vectorises(line->op))
			fputs("\t}\n", out);
		if (op_type(line->op)->writes == WRITES_STATES) {
			fprintf(out, "\t%s\n", line->compute.data);
			open = false;
			continue;
		}
		if (!open || !op_vectorises(line->op))
			fputs("\tEACH_LANE {\n", out);
		fprintf(out, "\t\t%s\n", line->compute.data);
		if (line->doubt.size)
			fprintf(out, "\t\tdoubts[l] |= %s;\n", line->doubt.data);
		open = op_vectorises(line->op);
		if (!open)
			fputs("\t}\n", out);
	}
	if (open)
		fputs("\t}\n", out);
	for (const struct line *line = lines; line < lines + count; line++)
		if (line->op)
			put_stores(out, generator, part, line, read, false);
}

/* The body of a function. */
static void put_body(FILE *out, const struct generator *generator, const struct part *part)
{
	size_t count = part->end - part->first, doubles = double_count(generator->program);
	struct line *lines __autofree = NEW(struct line, count);
	bool *read __autofree = NEW(bool, doubles);
	int last;

	memset(generator->writer, 0, doubles * sizeof(*generator->writer));
	trace_back(generator->program, part->first, part->end, read);
	last = prepare_lines(out, generator, part, lines);
	if (*generator->lane)
		put_lanes(out, generator, part, lines, read);
	else
		put_rounds(out, generator, part, lines, last, read);
	for (size_t k = 0; k < count; k++) {
		if (lines[k].op)
			put_stores(out, generator, part, &lines[k], read, true);
		free(lines[k].compute.data);
		free(lines[k].doubt.data);
		free(lines[k].repair.data);
	}
	fputs("\treturn FAULTY;\n}\n\n", out);
}

/* What takes the place of a missing patch. Outside the range's entry it counts as a miss. */
static void put_layers(FILE *out, const struct generator *generator, const struct hrpinn_op *op,
		       int entry)
{
	bool *wanted __autofree = NEW(bool, double_count(generator->program));

	fprintf(out, "OUTLINE int %s_layers_%u(FILES)\n{\n\tBEGIN;\n", generator->prefix,
		op_number(generator, op));
	if (entry != HRPINN_ENTRY_RANGE)
		fputs("\tCOUNT_MISS;\n", out);
	put_body(out, generator, &(struct part){ op + 1, op + 1 + op->skip, wanted });
}

/* Writes the last part first, since what a part must store follows from those after it. */
static int put_parts(FILE *out, const struct generator *generator, int entry,
		     const struct hrpinn_op *first, bool *wanted, int number)
{
	const struct hrpinn_op *end = hrpinn_entry_ops(generator->program, entry + 1), *op = first;
	int most = *generator->lane ? MOST_BATCH_OPS : MOST_OPS, parts = number + 1;

	for (int ops = 0; op < end && ops < most; ops++)
		op += 1 + op->skip;
	if (op < end)
		parts = put_parts(out, generator, entry, op, wanted, number + 1);
	fprintf(out, "%s int %s_%s_%d(FILES)\n{\n\tBEGIN;\n", parts > 1 ? "OUTLINE" : "INLINE",
		generator->prefix, entry_names[entry], number);
	put_body(out, generator, &(struct part){ first, op, wanted });
	trace_back(generator->program, first, op, wanted);
	return parts;
}

static void put_entry(FILE *out, const struct generator *generator, int entry)
{
	const struct hrpinn_op *first = hrpinn_entry_ops(generator->program, entry);
	const struct hrpinn_op *end = first + generator->program->ops[entry];
	bool *wanted __autofree = wanted_after(generator->program, entry);
	int parts;

	for (const struct hrpinn_op *op = first; op < end; op++)
		put_definitions(out, generator, op);
	for (const struct hrpinn_op *op = first; op < end; op++)
		if (op->skip && !*generator->lane)
			put_layers(out, generator, op, entry);
	parts = put_parts(out, generator, entry, first, wanted, 0);
	fprintf(out, "INLINE int %s_%s(FILES)\n{\n\treturn", generator->prefix, entry_names[entry]);
	for (int number = 0; number < parts; number++)
		fprintf(out, "%s %s_%s_%d(d, f, at)", number ? " ||" : "", generator->prefix,
			entry_names[entry], number);
	fputs(";\n}\n\n", out);
}

char *generate_entries(const struct hrpinn_header *program, enum dialect dialect,
		       const char *prefix)
{
	const struct hrpinn_op **writer __autofree =
		NEW(const struct hrpinn_op *, double_count(program));
	const struct generator generator = { program, dialect, prefix,
					     dialect == DIALECT_BATCH ? "[l]" : "", writer };
	struct buffer buffer;
	FILE *out = buffer_open(&buffer);

	for (int entry = 0; entry < HRPINN_ENTRIES; entry++)
		if (entry != HRPINN_ENTRY_RANGE || dialect != DIALECT_STANDALONE)
			put_entry(out, &generator, entry);
	buffer_close(&buffer);
	return buffer.data;
}
