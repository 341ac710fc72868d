// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Opens a program from the shared object that holds its native code. */
#include <dlfcn.h>
#include <stdlib.h>

#include "module/engine/native.h"
#include "runtime/error.h"
#include "runtime/fpenv.h"
#include "runtime/handle.h"

static int try_code(const struct native_code *code)
{
	void *memory = hrpinn_allocate(hrpinn_trial_size(code));
	struct hrpinn_trial *trial;
	unsigned long saved;
	bool agrees = true;

	if (!memory)
		return -ENOMEM;
	trial = hrpinn_trial_init(memory, code);
	saved = hrpinn_fpenv_enter();
	for (int step = 0; agrees && step < HRPINN_TRIAL_STEPS; step++)
		agrees = hrpinn_trial_step(trial);
	hrpinn_fpenv_leave(saved);
	free(memory);
	return agrees ? 0 : fail(EBADE, "its native code does not match its program");
}

static struct hrpinn *open_code(const struct native_code *code)
{
	struct hrpinn *program;
	int ret;

	if (!code || code->version != NATIVE_VERSION) {
		hrpinn_error_set(ENOEXEC, "found no native code that this version of hrpinn built");
		return NULL;
	}
	program = hrpinn_open_image(code->image, code->size, HRPINN_BACKEND_USER);
	if (!program)
		return NULL;
	ret = try_code(code);
	if (ret) {
		hrpinn_close(program);
		errno = -ret;
		return NULL;
	}
	hrpinn_machine_use_native(program->machine, code);
	if (program->simd)
		hrpinn_machine_use_native(program->simd, code);
	program->info.native = true;
	return program;
}

struct hrpinn *hrpinn_open_native(const char *path)
{
	/* Or dlopen() would search for a name without a slash. */
	char *whole = realpath(path, NULL);
	struct hrpinn *program;
	void *library;
	int error;

	if (!whole) {
		hrpinn_error_set(errno, "%s: %m", path);
		return NULL;
	}
	library = dlopen(whole, RTLD_NOW | RTLD_LOCAL);
	free(whole);
	if (!library) {
		hrpinn_error_set(ENOEXEC, "%s", dlerror());
		return NULL;
	}
	program = open_code(dlsym(library, "hrpinn_native_code"));
	if (program) {
		program->library = library;
		return program;
	}
	error = errno;
	dlclose(library);
	errno = error;
	return fail_in(NULL, "%s", path);
}
