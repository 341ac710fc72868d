// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/base.h"

static int too_large(const char *path, size_t limit)
{
	return fail(EFBIG, "%s: the file is larger than the limit of %zu bytes", path, limit);
}

static int read_all(int fd, const char *path, size_t limit, char **data, size_t *size)
{
	size_t room = 4096;
	struct stat status;
	ssize_t got;

	if (!fstat(fd, &status) && S_ISREG(status.st_mode)) {
		if ((size_t)status.st_size > limit)
			return too_large(path, limit);
		room += status.st_size;
	}
	*data = xreallocarray(NULL, room, 1);
	while ((got = read(fd, *data + *size, room - *size - 1))) {
		if (got < 0)
			return fail(errno, "%s: %m", path);
		*size += got;
		if (*size > limit)
			return too_large(path, limit);
		if (*size + 1 == room) {
			room *= 2;
			*data = xreallocarray(*data, room, 1);
		}
	}
	(*data)[*size] = '\0';
	return 0;
}

void *file_read(const char *path, size_t limit, size_t *size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC), ret;
	size_t length = 0;
	char *data = NULL;

	if (fd < 0) {
		hrpinn_error_set(errno, "%s: %m", path);
		return NULL;
	}
	ret = read_all(fd, path, limit, &data, &length);
	close(fd);
	if (ret) {
		free(data);
		errno = -ret;
		return NULL;
	}
	if (size)
		*size = length;
	return data;
}

static int write_all(int fd, const char *data, size_t size)
{
	while (size) {
		ssize_t done = write(fd, data, size);

		if (done < 0 && errno != EINTR)
			return -1;
		data += MAX(done, 0);
		size -= MAX(done, 0);
	}
	return 0;
}

/* Renaming over /dev/stdout or a pipe would replace it instead of feeding it. */
static int write_in_place(const char *path, const void *data, size_t size)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC), ret = 0;

	if (fd < 0 || write_all(fd, data, size))
		ret = fail(errno, "%s: %m", path);
	if (fd >= 0)
		close(fd);
	return ret;
}

static int replace(const char *path, const struct stat *old, const void *data, size_t size)
{
	char *temporary __autofree = xasprintf("%s.%d.part", path, gettid());
	int fd, error = 0;

	unlink(temporary);
	fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (fd < 0)
		return errno;
	if ((old && fchmod(fd, old->st_mode & 0777)) || write_all(fd, data, size) || fsync(fd))
		error = errno;
	if (close(fd) && !error)
		error = errno;
	if (!error && rename(temporary, path))
		error = errno;
	if (error)
		unlink(temporary);
	return error;
}

int file_write(const char *path, const void *data, size_t size)
{
	char *target __autofree = realpath(path, NULL); /* write through a symbolic link */
	struct stat old;
	bool exists = !stat(path, &old);
	sigset_t all, before;
	int error;

	if (exists && !S_ISREG(old.st_mode))
		return write_in_place(path, data, size);

	/* A signal waits, so that it leaves no temporary file behind. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	error = replace(target ?: path, exists ? &old : NULL, data, size);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error ? fail(error, "cannot write %s: %m", path) : 0;
}
