/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What a training found, as a report and in words. @data are the training and held-out samples. */
#ifndef HRPINN_TRAIN_FINDINGS_H
#define HRPINN_TRAIN_FINDINGS_H

#include "train/hrpinn_train.h"
#include "train/identify/train.h"
#include "train/report.h"

json_t *findings_report(const struct model *model, const struct dataset *data,
			const struct train_report *result);
void findings_note(const struct model *model, const struct dataset *data,
		   const struct hrpinn_train_options *options, const struct train_report *result,
		   const struct hrpinn_progress *progress);

#endif /* HRPINN_TRAIN_FINDINGS_H */
