// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Writes a Functional Mock-up Unit for co-simulation, by version 2.0 of the FMI standard. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "model/native/build.h"
#include "model/native/export.h"
#include "model/native/generate.h"
#include "model/native/standalone.h"
#include "model/native/workshop.h"
#include "support/encode.h"

/* The standard names no folder for other processors than x86. Importers use "linux64" on all. */
#define BUILD                                                                                    \
	"mkdir -p binaries/linux64 && ${CC:-cc} -std=c11 -O2 -fPIC -shared -fvisibility=hidden " \
	"-o \"binaries/linux64/$1.so\" sources/model.c && "                                      \
	"zip -qrXD unit.zip modelDescription.xml sources binaries"

static void put_number(FILE *out, const char *attribute, __u64 bits)
{
	if (isfinite(double_of(bits)))
		fprintf(out, " %s=\"%s\"", attribute, number_text(double_of(bits)).text);
}

/* Names must differ, so one that was used before gets its reference behind it. */
static void put_name(FILE *out, const struct hrpinn_signal *signal, unsigned int i)
{
	bool taken = false;

	for (const unsigned char *c = (const unsigned char *)signal[i].name; *c; c++)
		fprintf(out, strchr("<>&\"", *c) ? "&#%d;" : "%c", *c);
	for (unsigned int earlier = 0; earlier < i; earlier++)
		taken |= !strcmp(signal[earlier].name, signal[i].name);
	if (taken)
		fprintf(out, " (%u)", i);
}

static void put_variable(FILE *out, const struct hrpinn_header *program, unsigned int i)
{
	const struct hrpinn_signal *signal = &hrpinn_signals(program)[i];
	long tunable = signal - hrpinn_tunables(program);
	bool input = i >= program->states && signal < hrpinn_outputs(program);
	__u32 source = tunable >= 0 ? hrpinn_doubles(program).tunables + tunable :
		       signal->flags & HRPINN_SIGNAL_STARTS ? signal->source :
							      0;

	fputs("    <ScalarVariable name=\"", out);
	put_name(out, hrpinn_signals(program), i);
	fprintf(out, "\" valueReference=\"%u\" %s><Real", i,
		tunable >= 0	    ? "causality=\"parameter\" variability=\"tunable\"" :
		input		    ? "causality=\"input\"" :
		i < program->states ? "causality=\"output\" initial=\"exact\"" :
				      "causality=\"output\"");
	if (tunable >= 0 || input || i < program->states)
		put_number(out, "start",
			   tunable >= 0 || source ? hrpinn_value_of(program, source) : 0);
	if (tunable >= 0 && signal->flags & HRPINN_SIGNAL_BOUNDED) {
		put_number(out, "min", signal->low);
		put_number(out, "max", signal->high);
	}
	fputs("/></ScalarVariable>\n", out);
}

/* A state never depends on the present inputs, and an output only with feedthrough. */
static char *describe_variables(const struct hrpinn_header *program)
{
	unsigned int first = program->states + program->inputs, end = first + program->outputs;
	bool through = program->flags & (HRPINN_PROGRAM_FEEDTHROUGH | HRPINN_PROGRAM_OUTPUTS_FIRST);
	struct buffer buffer;
	FILE *out = buffer_open(&buffer);

	fputs("  <ModelVariables>\n", out);
	for (unsigned int i = 0; i < hrpinn_signal_count(program); i++)
		put_variable(out, program, i);
	fputs("  </ModelVariables>\n  <ModelStructure>\n    <Outputs>\n", out);
	for (unsigned int i = 0; i < end; i++)
		if (i < program->states || i >= first)
			fprintf(out, "      <Unknown index=\"%u\"%s/>\n", i + 1,
				i >= first && through ? "" : " dependencies=\"\"");
	fputs(program->outputs ? "    </Outputs>\n    <InitialUnknowns>\n" : "    </Outputs>\n",
	      out);
	for (unsigned int i = first; i < end; i++)
		fprintf(out, "      <Unknown index=\"%u\"/>\n", i + 1);
	fputs(program->outputs ? "    </InitialUnknowns>\n  </ModelStructure>\n" :
				 "  </ModelStructure>\n",
	      out);
	buffer_close(&buffer);
	return buffer.data;
}

static int pack(const struct standalone *code, const char *path)
{
	char *guid __autofree =
		xasprintf("{%016" PRIx64 "}", digest(0, code->program, code->program->size));
	char *variables __autofree = describe_variables(code->program);
	const struct number_text step = number_text(double_of(code->program->step));
	const struct substitution values[] = { { "SOURCE", code->source },
					       { "PREFIX", code->prefix },
					       { "GUID", guid },
					       { "STEP", step.text },
					       { "VERSION", HRPINN_VERSION },
					       { "VARIABLES", variables },
					       {} };
	struct workshop shop __autoremove = {};
	int ret = workshop_open(&shop, NULL);

	ret = ret ?: workshop_expand(&shop, "sources/model.c", "fmu.c.in", values);
	ret = ret   ?:
		      workshop_expand(&shop, "modelDescription.xml", "modelDescription.xml.in",
				      values);
	ret = ret ?: workshop_run(&shop, "building the FMU", BUILD, code->prefix);
	return ret ?: workshop_deliver(&shop, "unit.zip", path);
}

EXPORTER(fmu)
{
	struct standalone code __attribute__((cleanup(standalone_release))) = {};
	int ret = standalone_create(&code, model, path, options, 0);

	if (!ret && !code.program->step)
		return fail(EINVAL,
			    "found a bare network, expected a model with a plant and its step");
	return ret ?: pack(&code, path);
}
