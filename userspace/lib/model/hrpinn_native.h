/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * libhrpinn-model: native code. The system's compiler builds C that is generated from a program,
 * and the result gives the interpreter's bits.
 *
 * Builds are kept in $HRPINN_NATIVE_CACHE, or else in /var/cache/hrpinn for root and in
 * $XDG_CACHE_HOME/hrpinn/native for others. $CC is the compiler for a process. A module is built
 * by $MAKE against the headers in $KDIR, by default those of the running kernel; with $ARCH and
 * $CROSS_COMPILE, those may be another machine's.
 */
#ifndef HRPINN_NATIVE_LIBRARY_H
#define HRPINN_NATIVE_LIBRARY_H

#include "hrpinn_model.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Builds a kernel module, or a shared object for hrpinn_open_native(), unless the cache has it.
 * Gives its path there, which the caller frees with free().
 */
char *hrpinn_native_build(const void *image, size_t size, enum hrpinn_backend backend,
			  const struct hrpinn_progress *progress);

/*
 * As hrpinn_open_image(), with native code. In the kernel that takes root, unless the program's
 * module is loaded already.
 */
struct hrpinn *hrpinn_native_open(const void *image, size_t size, enum hrpinn_backend backend,
				  const struct hrpinn_progress *progress);

/* Removes the modules that hrpinn_native_open() has loaded and that no program uses any more. */
void hrpinn_native_tidy(void);

/* A rough estimate of how many times faster a step would be on the U74; 0 on the kernel backend. */
double hrpinn_native_gain(const struct hrpinn *program);

#ifdef __cplusplus
}
#endif

#endif /* HRPINN_NATIVE_LIBRARY_H */
