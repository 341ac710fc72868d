/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the training commands do while they wait for the library, and with what it gives. */
#ifndef HRPINN_TRAINING_OUTCOME_H
#define HRPINN_TRAINING_OUTCOME_H

#include "hrpinnctl/common/cli.h"
#include "train/hrpinn_train.h"

/* As cli_reporter, and where stderr is no terminal it writes a line now and then. */
extern const struct hrpinn_progress outcome_reporter;

/* Gives @ret, but exits with a usage error for options that the library found not to fit. */
int outcome_check_usage(int ret);

/*
 * Saves the model of a training that ended with @ret to @output, unless that is NULL, and prints
 * the report. An interrupted one goes to another name. Frees both, and gives the command's result.
 */
int outcome_deliver(int ret, struct hrpinn_trained *trained, const char *output, bool json);

/* Cuts the list under @key to what a person would read. */
void outcome_shorten(json_t *report, const char *key);

#endif /* HRPINN_TRAINING_OUTCOME_H */
