/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What commands share: registration, options, reports, progress and Ctrl-C. */
#ifndef HRPINN_CLI_H
#define HRPINN_CLI_H

#include <jansson.h>

#include "support/base.h"
#include "model/hrpinn_model.h"

/*
 * @run gets the words after the command's name, from argv[1]. It returns 0, a
 * negative errno whose message main() prints, or an exit status.
 */
struct command {
	const char *name; /* one word, or two such as "energy record" */
	const char *summary;
	int (*run)(int argc, char **argv);
};

#define COMMAND(function, name, summary)                                                  \
	static const struct command command_##function                                    \
		__attribute__((used, section("commands"), aligned(8))) = { name, summary, \
									   function }

#define EXIT_USAGE 2

/* The command that is running. */
extern const struct command *cli_command;

struct numbers {
	double *value;
	int count;
};

struct strings {
	const char **value;
	int count;
};

enum option_type {
	OPTION_TYPE_FLAG, /* bool */
	OPTION_TYPE_STRING, /* const char * */
	OPTION_TYPE_STRINGS, /* struct strings; the option may be repeated */
	OPTION_TYPE_NUMBER, /* double in [low, high] */
	OPTION_TYPE_NUMBERS, /* struct numbers, from a list with commas */
	OPTION_TYPE_INTEGER, /* long in [low, high]; 1e9 is accepted */
	OPTION_TYPE_SECONDS, /* double in [low, high]; may end in ns, us, ms, s, min or h */
	OPTION_TYPE_CHOICE, /* int: the index among choices, which end in NULL */
};

/* A variable keeps its value unless the option is given. Say the default in @help. */
struct cli_option {
	enum option_type type;
	const char *name; /* "output", or "output,o" to add a short form */
	void *variable;
	const char *argument, *help;
	double low, high;
	const char *const *choices;
};

#define OPTION_OF(kind, ctype, n, v, a, h, ...)  \
	{ .type = OPTION_TYPE_##kind,            \
	  .name = n,                             \
	  .variable = _Generic(v, ctype *: (v)), \
	  .argument = a,                         \
	  .help = h,                             \
	  __VA_ARGS__ }
#define OPT_FLAG(name, var, help) OPTION_OF(FLAG, bool, name, var, NULL, help)
#define OPT_STRING(name, var, arg, help) OPTION_OF(STRING, const char *, name, var, arg, help)
#define OPT_STRINGS(name, var, arg, help) OPTION_OF(STRINGS, struct strings, name, var, arg, help)
#define OPT_NUMBERS(name, var, arg, help) OPTION_OF(NUMBERS, struct numbers, name, var, arg, help)
#define OPT_NUMBER(name, var, arg, min, max, help) \
	OPTION_OF(NUMBER, double, name, var, arg, help, .low = (min), .high = (max))
#define OPT_INTEGER(name, var, arg, min, max, help) \
	OPTION_OF(INTEGER, long, name, var, arg, help, .low = (min), .high = (max))
#define OPT_SECONDS(name, var, min, max, help) \
	OPTION_OF(SECONDS, double, name, var, "TIME", help, .low = (min), .high = (max))
#define OPT_CHOICE(name, var, list, help) \
	OPTION_OF(CHOICE, int, name, var, "NAME", help, .choices = (list))
#define OPT_JSON(var) OPT_FLAG("json", var, "print the report as JSON")

/*
 * Parses @options, which end in {}, and returns the other words. @usage spells
 * those, and so sets how many there may be: "MODEL", "MODEL [FILE]", "FILE..."
 * or "". Exits after --help, and with status 2 on bad usage. What it returns
 * and stores lasts until the process ends.
 */
struct strings cli_parse(int argc, char **argv, const char *usage,
			 const struct cli_option *options);
void cli_usage_error(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));
/* Trims a name that the user gave, in place, and respells "p[0]" as "p_0". */
char *cli_signal_name(char *text);

/* A line on stderr, after the program's name. */
void cli_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Redraws one line on stderr if it is a terminal. @fraction below 0 draws no bar. */
void cli_progress(double fraction, const char *format, ...) __attribute__((format(printf, 2, 3)));
void cli_progress_end(void);

/*
 * From now on SIGINT, SIGTERM and SIGHUP only set a flag and interrupt system calls,
 * so that the command can save or restore what it must. A second SIGINT is not fatal either.
 */
void cli_catch_interrupts(void);
bool cli_interrupted(void);

/* For the libraries' long calls: draws their progress, prints their notes, and cancels on Ctrl-C. */
extern const struct hrpinn_progress cli_reporter;
/* The same without drawing. */
extern const struct hrpinn_progress cli_silent;

/*
 * Prints @report, an object, and drops the reference. As text it is a line for each
 * key; a nested object is indented, and an array of objects is a table.
 */
void report_print(FILE *stream, json_t *report, bool as_json);
/* As json_real(), but null for a number that is not finite. */
json_t *report_number(double value);
void report_add_number(json_t *object, const char *key, double value);
void report_add_count(json_t *object, const char *key, uint64_t count);
/* As json_string(), but text that is not UTF-8 keeps its ASCII. */
json_t *report_text(const char *text);
/* Under an emulator, adds to @report that its times are not a board's. */
void report_emulation(json_t *report);

#endif /* HRPINN_CLI_H */
