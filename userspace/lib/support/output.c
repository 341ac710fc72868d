// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/output.h"

#define HEAD_SIZE (1 << 20)
#define FIRST_LINES 1024 /* bytes */

static const char *const kind_names[OUTPUT_KINDS + 1] = {
	[OUTPUT_MODEL] = "a model",
	[OUTPUT_PROGRAM] = "a compiled program",
	[OUTPUT_DESCRIPTION] = "a plant description",
	[OUTPUT_OBSERVER] = "an observer",
	[OUTPUT_TABLE] = "a table",
	[OUTPUT_PICTURE] = "a picture",
	[OUTPUT_ENERGY] = "an energy recording",
	[OUTPUT_TRACE] = "a trace",
	[OUTPUT_SELFTEST] = "a self-test's report",
	[OUTPUT_JSON] = "JSON",
	[OUTPUT_SOURCE] = "generated C",
	[OUTPUT_FMU] = "an FMU",
	[OUTPUT_OBJECT] = "native code",
	[OUTPUT_KINDS] = "something else",
};

/* The first that fits decides. */
static const struct signature {
	enum output_kind kind;
	const char *start;
	const char *mark; /* somewhere in the first @within bytes */
	size_t within;
} signatures[] = {
	{ .kind = OUTPUT_MODEL, "KHRP" },
	{ .kind = OUTPUT_PROGRAM, "HRPG" },
	{ .kind = OUTPUT_OBSERVER, "hrpinn-observer " },
	{ .kind = OUTPUT_PICTURE, "\x89PNG" },
	{ .kind = OUTPUT_PICTURE, "%PDF" },
	{ .kind = OUTPUT_PICTURE, "<", "<svg", FIRST_LINES },
	{ .kind = OUTPUT_ENERGY, "{", "\"hrpinn-energy\"", FIRST_LINES },
	{ .kind = OUTPUT_TRACE, "{", "\"traceEvents\"", FIRST_LINES },
	{ .kind = OUTPUT_SELFTEST, "{", OUTPUT_SELFTEST_MARK, FIRST_LINES },
	{ .kind = OUTPUT_JSON, "{" },
	{ .kind = OUTPUT_SOURCE, "/", OUTPUT_SOURCE_MARK, FIRST_LINES },
	{ .kind = OUTPUT_FMU, "PK\3\4", "modelDescription.xml", HEAD_SIZE },
	{ .kind = OUTPUT_OBJECT, "\177ELF" },
};

static bool fits(const struct signature *signature, const char *head, size_t size)
{
	const char *mark = signature->mark;

	return !strncmp(head, signature->start, strlen(signature->start)) &&
	       (!mark || memmem(head, MIN(size, signature->within), mark, strlen(mark)));
}

/* A description declares a state or an output. The writer's tables have rows of one width. */
static enum output_kind kind_of_text(char *text)
{
	size_t rows = 0, width = 0, alike = 0;
	bool numeric = false;

	for (char *line; (line = strsep(&text, "\n")) && text;) {
		size_t commas = 0;
		bool quoted = false;

		line += strspn(line, " \t");
		if (!strncmp(line, "state ", 6) || !strncmp(line, "output ", 7))
			return OUTPUT_DESCRIPTION;
		for (const char *at = line; *at; at++) {
			quoted ^= *at == '"';
			commas += *at == ',' && !quoted;
		}
		width = rows++ ? width : commas;
		alike += commas == width;
		numeric |= *line && !line[strspn(line, "0123456789.e+-\r")];
	}
	return alike == rows && (width || numeric) ? OUTPUT_TABLE : OUTPUT_KINDS;
}

static enum output_kind kind_of(char *head, size_t size)
{
	static const char model_key[] = "\"hrpinn_format\"";

	/* A safetensors file starts with its header's length, whose low bytes may be anything. */
	if (size > 8 && !head[7] && head[8] == '{')
		return memmem(head, size, model_key, strlen(model_key)) ? OUTPUT_MODEL :
									  OUTPUT_KINDS;
	for (size_t i = 0; i < ARRAY_SIZE(signatures); i++) {
		if (fits(&signatures[i], head, size))
			return signatures[i].kind;
	}
	return memchr(head, '\0', size) ? OUTPUT_KINDS : kind_of_text(head);
}

static int check_kind(const char *path, enum output_kind kind)
{
	char *head __autofree = NEW(char, HEAD_SIZE + 1);
	int fd = open(path, O_RDONLY | O_CLOEXEC), error;
	ssize_t size = fd < 0 ? -1 : read(fd, head, HEAD_SIZE);
	enum output_kind found;

	error = errno;
	if (fd >= 0)
		close(fd);
	if (size < 0)
		return fail(error, "cannot tell what %s holds: %m", path);
	found = kind_of(head, size);
	if (found == kind)
		return 0;
	return fail(EEXIST,
		    "%s holds %s, and would be replaced by %s; choose another name, or remove it",
		    path, kind_names[found], kind_names[kind]);
}

static bool is_same_file(const char *input, const struct stat *out)
{
	struct stat in;

	if (!input || (strcmp(input, "-") ? stat(input, &in) : fstat(STDIN_FILENO, &in)))
		return false;
	return in.st_dev == out->st_dev && in.st_ino == out->st_ino;
}

int output_guard_all(const char *path, enum output_kind kind, const char *const *inputs,
		     size_t count)
{
	char *target __autofree = path ? realpath(path, NULL) ?: xstrdup(path) : NULL;
	struct stat out;

	if (!path)
		return 0;
	if (!*path)
		return fail(ENOENT, "the output's name is empty");
	if (stat(path, &out)) {
		if (errno != ENOENT || path[strlen(path) - 1] == '/' ||
		    access(dirname(target), W_OK))
			return fail(errno, "cannot write %s: %m", path);
		return 0;
	}
	if (S_ISDIR(out.st_mode) || S_ISBLK(out.st_mode))
		return fail(EISDIR, "cannot write %s: it is a %s", path,
			    S_ISDIR(out.st_mode) ? "directory" : "disk");
	for (size_t i = 0; i < count && S_ISREG(out.st_mode); i++) {
		if (is_same_file(inputs[i], &out))
			return fail(EINVAL, "%s is the input; expected another name for the output",
				    path);
	}
	/* A file is replaced by a new one in its directory. */
	if (access(path, W_OK) || (S_ISREG(out.st_mode) && access(dirname(target), W_OK)))
		return fail(errno, "cannot write %s: %m", path);
	return S_ISREG(out.st_mode) && out.st_size && kind != OUTPUT_KINDS ?
		       check_kind(path, kind) :
		       0;
}
