// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "runtime/error.h"
#include "runtime/hrpinn.h"

static __thread char message[1024];

const char *hrpinn_error(void)
{
	return message;
}

void hrpinn_error_set(int error, const char *format, ...)
{
	char text[sizeof(message)]; /* an argument may be the last message */
	va_list args;

	errno = error;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	memcpy(message, text, strlen(text) + 1);
	errno = error;
}

void hrpinn_error_prefix(const char *format, ...)
{
	char place[sizeof(message)];
	int error = errno;
	va_list args;

	va_start(args, format);
	vsnprintf(place, sizeof(place), format, args);
	va_end(args);
	hrpinn_error_set(error, "%s: %s", place, message);
}
