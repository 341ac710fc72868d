// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Finds and runs a command. hrpinnctl and hrpinnctl-training both start here;
 * the first hands over to the second, which needs BLAS, for commands it lacks.
 */
#include <libgen.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "support/entry.h"
#include "hrpinnctl/common/cli.h"
#include "runtime/hrpinn.h"

#define TRAINING "hrpinnctl-training"
/* Tells it which of the first program's commands is nearest to an unknown word. */
#define NEAREST "HRPINN_NEAREST_COMMAND"

/* The linker gathers what COMMAND() declares between these two. */
extern const struct command __start_commands[] __attribute__((weak));
extern const struct command __stop_commands[] __attribute__((weak));

#define for_each_command(command) \
	for (const struct command *command = __start_commands; command < __stop_commands; command++)

static bool is_training(void)
{
	return !strcmp(program_invocation_short_name, TRAINING);
}

/* Returns only if there is nobody to hand over to. */
static void hand_over(char **argv)
{
	char *self __autofree = realpath("/proc/self/exe", NULL);
	char *path __autofree = NULL;

	if (is_training() || !self)
		return;
	path = xasprintf("%s/" TRAINING, dirname(self));
	argv[0] = TRAINING;
	/* Threads that spin at a barrier starve the awaited one. OpenMP reads this at exec. */
	setenv("OMP_WAIT_POLICY", "passive", false);
	fflush(stdout);
	execv(path, argv);
}

static bool starts_with_word(const char *name, const char *word)
{
	return strlen(word) == strcspn(name, " ") && !strncmp(name, word, strlen(word));
}

/* Lists, by name, the commands that start with the word @group, or all of them. */
static void list(FILE *stream, const char *group)
{
	for (const struct command *last = NULL, *next;; last = next) {
		next = NULL;
		for_each_command(command) {
			if ((!last || strcmp(command->name, last->name) > 0) &&
			    (!next || strcmp(command->name, next->name) < 0))
				next = command;
		}
		if (!next)
			return;
		if (!group || starts_with_word(next->name, group))
			fprintf(stream, "  %-18s %s\n", next->name, next->summary);
	}
}

static bool asks_for_help(const char *word)
{
	return word && (!strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help"));
}

static int help(char **argv)
{
	if (!is_training())
		puts("Usage: hrpinnctl COMMAND [OPTION...]\n"
		     "Run physics-informed plant models in the Linux kernel.\n"
		     "\"hrpinnctl COMMAND --help\" describes a command.\n\nCommands:");
	list(stdout, NULL);
	hand_over(argv);
	return EXIT_SUCCESS;
}

static int enter(const struct command *command, int argc, char **argv)
{
	LIBRARY_ENTRY(-ENOMEM);
	return command->run(argc, argv);
}

static int run(const struct command *command, int argc, char **argv)
{
	int ret;

	cli_command = command;
	ret = enter(command, argc, argv);
	cli_progress_end();
	if (ret < 0)
		cli_note("%s", hrpinn_error());
	if ((fflush(stdout) || ferror(stdout)) && !ret) {
		cli_note("cannot write to standard output: %m");
		return EXIT_FAILURE;
	}
	return ret < 0 ? EXIT_FAILURE : ret;
}

static int unknown_command(char **argv)
{
	const char **names __autofree = NULL;
	const char *nearest;
	size_t count = 0;

	if (is_training() && getenv(NEAREST))
		*APPEND(names, count) = getenv(NEAREST);
	for_each_command(command)
		*APPEND(names, count) = command->name;
	nearest = nearest_name(argv[1], names, count);
	if (!is_training())
		setenv(NEAREST, nearest, true);
	hand_over(argv);
	cli_usage_error("no command \"%s\"; the nearest is \"%s\"%s", argv[1], nearest,
			is_training() ? "" : ", and those that train need " TRAINING " installed");
}

int main(int argc, char **argv)
{
	bool is_group = false;

	signal(SIGXFSZ, SIG_IGN); /* a write past the size limit fails as on a full disk */
	if (argc < 2)
		cli_usage_error("expected a command");
	if (!strcmp(argv[1], "--version")) {
		puts("hrpinnctl " HRPINN_VERSION);
		return EXIT_SUCCESS;
	}
	if (asks_for_help(argv[1])) {
		if (argc == 2)
			return help(argv);
		memmove(argv + 1, argv + 2, (argc - 2) * sizeof(*argv));
		argv[argc - 1] = "--help";
	}

	for_each_command(command) {
		const char *second = strchr(command->name, ' ');

		if (!starts_with_word(command->name, argv[1]))
			continue;
		if (!second)
			return run(command, argc - 1, argv + 1);
		if (argc > 2 && !strcmp(second + 1, argv[2]))
			return run(command, argc - 2, argv + 2);
		is_group = true;
	}
	if (!is_group)
		return unknown_command(argv);
	if (asks_for_help(argv[2])) {
		puts("Commands:");
		list(stdout, argv[1]);
		return EXIT_SUCCESS;
	}
	cli_note("\"%s\" must be followed by one of these words:", argv[1]);
	list(stderr, argv[1]);
	return EXIT_USAGE;
}
