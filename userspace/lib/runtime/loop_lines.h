/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads the small text files of a loop: lines of words, where "#" starts a comment. */
#ifndef HRPINN_LIB_LOOP_LINES_H
#define HRPINN_LIB_LOOP_LINES_H

#define HRPINN_BLANKS " \t"

/*
 * Calls @read for each line that is not empty, less its comment, and puts the place before the
 * message of a failure. The file may be UTF-8 or UTF-16, with any line ends. Numbers have a
 * decimal point meanwhile, whatever the caller's locale. @what is, say, "a ports file".
 */
int hrpinn_read_lines(const char *path, const char *what,
		      int (*read)(void *context, char *line, unsigned int number), void *context);

/* Fails with -EINVAL, for a @word that is empty if the line has ended. */
int hrpinn_unexpected(const char *word, const char *expected);

#endif /* HRPINN_LIB_LOOP_LINES_H */
