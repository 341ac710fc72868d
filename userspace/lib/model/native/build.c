// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Builds a program's native code into the cache. */
#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "model/native/build.h"
#include "model/native/generate.h"
#include "model/native/workshop.h"
#include "runtime/handle.h"
#include "runtime/simd.h"
#include "support/entry.h"

#define BUILD_OBJECT                                                                             \
	"for part in *.c; do ${CC:-cc} -w -fPIC " ENGINE_FLAGS " -c $part & jobs=\"$jobs $!\"; " \
	"done; for job in $jobs; do wait $job || exit; done; ${CC:-cc} -shared -o code *.o"
#define BUILD_MODULE "${MAKE:-make} -s -j2 -C \"$1\" M=\"$PWD\" modules && mv *.ko code"

/* What is built, and for which kernel if it is a module. */
struct order {
	struct hrpinn *handle;
	const struct hrpinn_header *program; /* the handle's verified copy */
	char *single, *batch, *headers, *identity;
};

static void order_release(struct order *order)
{
	hrpinn_close(order->handle);
	free(order->single);
	free(order->batch);
	free(order->headers);
	free(order->identity);
}

/* Root never takes code from a home folder, which sudo may have left as another user's. */
static char *native_cache(void)
{
	const char *chosen = secure_getenv("HRPINN_NATIVE_CACHE");
	const char *usual = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");

	if (chosen || !geteuid())
		return xasprintf("%s/", chosen ?: "/var/cache/hrpinn");
	if (usual || home)
		return xasprintf("%s%s/hrpinn/native/", usual ?: home, usual ? "" : "/.cache");
	hrpinn_error_set(ENOENT, "there is no cache for native code: set HRPINN_NATIVE_CACHE");
	return NULL;
}

static char *entries_source(const struct hrpinn_header *program, enum dialect dialect)
{
	const char *prefix = dialect == DIALECT_BATCH ? "batch" : "single";
	char *entries __autofree = generate_entries(program, dialect, prefix);
	const struct substitution values[] = { { "LANES",
						 dialect == DIALECT_BATCH ? "NATIVE_LANES" : "1" },
					       { "PREFIX", prefix },
					       { "ENTRIES", entries },
					       {} };

	return text_expand("entries.c.in", values);
}

/* The headers' own record of their release and build, so that a new kernel gets a new module. */
static int choose_kernel(struct order *order, const struct utsname *system)
{
	const char *chosen = secure_getenv("KDIR");
	char *usual __autofree = xasprintf("/lib/modules/%s/build", system->release);
	char *path __autofree = xasprintf("%s/.config", chosen ?: usual);
	char *release __autofree = xasprintf("%s/include/generated/utsrelease.h", chosen ?: usual);
	size_t size;
	char *config __autofree = file_read(path, 1 << 24, &size);
	char *version __autofree = config ? file_read(release, 1 << 12, &size) : NULL;

	order->headers = version ? realpath(chosen ?: usual, NULL) : NULL;
	if (!order->headers)
		return fail(
			ENOENT,
			"native code for the kernel needs its headers in %s: install linux-headers-%s, set KDIR, or insmod a module that was exported on another machine",
			chosen ?: usual, system->release);
	order->identity = xasprintf("%s%s", version, config);
	return 0;
}

uint64_t digest(uint64_t hash, const void *data, size_t size)
{
	hash = hash ?: 0xcbf29ce484222325;
	for (const unsigned char *byte = data; size--; byte++)
		hash = (hash ^ *byte) * 0x100000001b3;
	return hash;
}

/* It only names a build: the image inside is compared before the code is used. */
static char *name_of(const struct order *order)
{
	uint64_t hash = digest(0, order->program, order->program->size);

	hash = digest(hash, order->single, strlen(order->single));
	hash = digest(hash, order->identity, strlen(order->identity));
	return xasprintf(NATIVE_MODULE_PREFIX "%016" PRIx64, hash);
}

static int make(const struct order *order, const char *name, const char *path,
		const struct hrpinn_progress *progress)
{
	char *size __autofree = xasprintf("%u", order->program->size);
	const struct substitution values[] = {
		{ "NAME", name }, { "SIZE", size }, { "BATCH", order->batch ? "1" : "0" }, {}
	};
	struct workshop shop __autoremove = {};
	int ret = make_folders_for(path) ?: workshop_open(&shop, progress);

	ret = ret ?: workshop_write(&shop, "program", order->program, order->program->size);
	ret = ret ?: workshop_write(&shop, "single.c", order->single, strlen(order->single));
	ret = ret   ?:
		      workshop_expand(&shop, "glue.c", order->headers ? "module.c.in" : "code.h.in",
				      values);
	if (!ret && order->batch)
		ret = workshop_write(&shop, "batch.c", order->batch, strlen(order->batch));
	if (!ret && order->headers)
		ret = workshop_expand(&shop, "Kbuild", "Kbuild.in", values);
	ret = ret   ?:
		      workshop_run(&shop, "building native code",
				   order->headers ? BUILD_MODULE : BUILD_OBJECT, order->headers);
	return ret ?: workshop_deliver(&shop, "code", path);
}

char *hrpinn_native_build(const void *image, size_t size, enum hrpinn_backend backend,
			  const struct hrpinn_progress *progress)
{
	LIBRARY_ENTRY(NULL);
	struct order order __attribute__((cleanup(order_release))) = {};
	char *cache __autofree = native_cache();
	char *name __autofree = NULL, *path;
	struct utsname system;

	uname(&system);
	order.handle = cache ? hrpinn_open_image(image, size, HRPINN_BACKEND_USER) : NULL;
	if (!order.handle || (backend == HRPINN_BACKEND_KERNEL && choose_kernel(&order, &system)))
		return NULL;
	order.program = order.handle->header;
	if (!order.headers)
		order.identity = xasprintf("%s " ENGINE_FLAGS, system.machine);
	order.single = entries_source(order.program, DIALECT_NATIVE);
	name = name_of(&order);
	path = xasprintf("%s%s.%s", cache, name, order.headers ? "ko" : "so");
	if (!access(path, R_OK))
		return path;
	if (!order.headers && hrpinn_simd_pays(order.program))
		order.batch = entries_source(order.program, DIALECT_BATCH);
	if (!make(&order, name, path, progress))
		return path;
	free(path);
	return NULL;
}
