// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Opens a program with its native code, and keeps house among the modules of that code. */
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "model/native/build.h"
#include "runtime/handle.h"
#include "support/entry.h"

#define MODULES "/sys/module/"

static void close_indirect(const int *fd)
{
	int error = errno;

	if (*fd >= 0)
		close(*fd);
	errno = error;
}

#define __autoclosed __attribute__((cleanup(close_indirect)))

/* Keeps one process from removing a module that another has loaded but not yet used. */
static int lock_modules(void)
{
	int fd = open(MODULES "hrpinn", O_RDONLY | O_CLOEXEC);

	/* Any user can take this lock, so nobody waits for it long. */
	for (int tries = 0; fd >= 0 && tries < 200 && flock(fd, LOCK_EX | LOCK_NB); tries++)
		usleep(10000);
	return fd;
}

static void remove_unused(void)
{
	glob_t found;

	if (glob(MODULES NATIVE_MODULE_PREFIX "*/parameters/transient", 0, NULL, &found))
		return;
	for (size_t k = 0; k < found.gl_pathc; k++) {
		int fd __autoclosed = open(found.gl_pathv[k], O_RDONLY | O_CLOEXEC);
		char *name = found.gl_pathv[k] + strlen(MODULES), value = 0;

		*strchr(name, '/') = '\0';
		if (read(fd, &value, 1) == 1 && value == 'Y')
			syscall(SYS_delete_module, name, O_NONBLOCK);
	}
	globfree(&found);
}

void hrpinn_native_tidy(void)
{
	int lock __autoclosed = geteuid() ? -1 : lock_modules();

	if (lock >= 0)
		remove_unused();
}

static int insert(const char *path)
{
	int fd __autoclosed = open(path, O_RDONLY | O_CLOEXEC);

	if (fd >= 0 && (!syscall(SYS_finit_module, fd, "transient=1", 0) || errno == EEXIST))
		return 0;
	if (errno == EBADE)
		return fail(EBADE, "%s does not match its program; delete it", path);
	if (errno == ENOEXEC || errno == EPROTO)
		return fail(errno, "%s was built for another kernel or another hrpinn.ko", path);
	if (errno == EKEYREJECTED || errno == ENOKEY)
		return fail(errno, "this kernel loads only signed modules: sign %s", path);
	return fail(errno, "cannot load %s: %m", path);
}

static struct hrpinn *open_in_kernel(const void *image, size_t size,
				     const struct hrpinn_progress *progress)
{
	struct hrpinn *program = hrpinn_open_image(image, size, HRPINN_BACKEND_KERNEL);
	char *path __autofree = NULL;
	int lock __autoclosed = -1;

	if (!program || hrpinn_info(program)->native)
		return program;
	hrpinn_close(program);
	if (geteuid()) {
		hrpinn_error_set(EPERM, "loading native code into the kernel needs root");
		return NULL;
	}
	path = hrpinn_native_build(image, size, HRPINN_BACKEND_KERNEL, progress);
	if (!path)
		return NULL;
	lock = lock_modules();
	remove_unused();
	program = insert(path) ? NULL : hrpinn_open_image(image, size, HRPINN_BACKEND_KERNEL);
	if (!program || hrpinn_info(program)->native)
		return program;
	hrpinn_close(program);
	hrpinn_error_set(EBADE, "%s offers no code for this program; remove that module", path);
	return NULL;
}

struct hrpinn *hrpinn_native_open(const void *image, size_t size, enum hrpinn_backend backend,
				  const struct hrpinn_progress *progress)
{
	LIBRARY_ENTRY(NULL);
	char *path __autofree = NULL;
	struct hrpinn *program;

	if (backend == HRPINN_BACKEND_KERNEL)
		return open_in_kernel(image, size, progress);
	path = hrpinn_native_build(image, size, backend, progress);
	program = path ? hrpinn_open_native(path) : NULL;
	if (!program || (program->header->size == size && !memcmp(program->header, image, size)))
		return program;
	hrpinn_close(program);
	hrpinn_error_set(EBADE, "%s holds another program; delete it", path);
	return NULL;
}
