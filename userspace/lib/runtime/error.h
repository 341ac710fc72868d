/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* How the library and the tools record the message that hrpinn_error() returns. */
#ifndef HRPINN_LIB_ERROR_H
#define HRPINN_LIB_ERROR_H

#include <errno.h>

void hrpinn_error_set(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));
void hrpinn_error_prefix(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Records a message, sets errno to @error and gives -@error. "%m" spells @error. */
#define fail(error, ...)                               \
	({                                             \
		int error_ = (error);                  \
                                                       \
		hrpinn_error_set(error_, __VA_ARGS__); \
		error_ > 0 ? -error_ : -EIO;           \
	})

/* Puts "PLACE: " before the recorded message and passes the status @ret on. */
#define fail_in(ret, ...) (hrpinn_error_prefix(__VA_ARGS__), (ret))

#endif /* HRPINN_LIB_ERROR_H */
