// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What a command says on stderr, and how it hears Ctrl-C. */
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "support/host/host.h"
#include "hrpinnctl/common/cli.h"

#define BAR_WIDTH 20
#define REDRAW_NS 100000000

const struct command *cli_command;

static bool progress_shown;
static volatile sig_atomic_t interrupted;

static void __attribute__((format(printf, 1, 0))) note(const char *format, va_list args)
{
	char text[2048];

	vsnprintf(text, sizeof(text), format, args);
	cli_progress_end();
	fputs("hrpinnctl: ", stderr);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		print_plain(stderr, line);
		putc('\n', stderr);
	}
}

void cli_note(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	note(format, args);
	va_end(args);
}

void cli_usage_error(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	note(format, args);
	va_end(args);
	fprintf(stderr, "Try \"hrpinnctl %s%s--help\".\n", cli_command ? cli_command->name : "",
		cli_command ? " " : "");
	exit(EXIT_USAGE);
}

void cli_progress(double fraction, const char *format, ...)
{
	uint64_t now_ns = host_clock_ns(CLOCK_MONOTONIC);
	char text[80 - BAR_WIDTH / 2];
	static uint64_t drawn_ns;
	va_list args;

	if (now_ns - drawn_ns < REDRAW_NS)
		return;
	drawn_ns = now_ns;
	if (!isatty(STDERR_FILENO))
		return;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fputs("\r\033[K\033[?7l", stderr); /* a line that wrapped could not be redrawn */
	if (fraction >= 0)
		fprintf(stderr, "[%-*.*s] ", BAR_WIDTH, (int)(MIN(fraction, 1) * BAR_WIDTH),
			"####################");
	print_plain(stderr, text);
	fputs("\033[?7h", stderr);
	progress_shown = true;
}

void cli_progress_end(void)
{
	if (progress_shown)
		fputs("\r\033[K", stderr);
	progress_shown = false;
}

static void on_signal(int number)
{
	interrupted = number;
}

void cli_catch_interrupts(void)
{
	const struct sigaction action = { .sa_handler = on_signal };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGHUP, &action, NULL);
}

bool cli_interrupted(void)
{
	return interrupted;
}

static bool show_progress(void *, double fraction, const char *text)
{
	cli_progress(fraction, "%s", text);
	return !interrupted;
}

static bool carry_on(void *, double, const char *)
{
	return !interrupted;
}

static void show_note(void *, const char *text)
{
	cli_note("%s", text);
}

const struct hrpinn_progress cli_reporter = { show_progress, show_note, NULL };
const struct hrpinn_progress cli_silent = { carry_on, show_note, NULL };
