// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Recordings of a plant. A form feed separates two files. */
#include <assert.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "train/data.h"
#include "train/hrpinn_recording.h"

#define PLANT "step 0.5 s\nstate x\nstate y wraps\ninput u\nx' = u - x\ny' = x\n"

static void check(const struct dataset *data)
{
	for (const struct take *take = data->trajectory;
	     take < data->trajectory + data->trajectories; take++) {
		assert(take->samples > 1);
		for (size_t k = 0; k < take->samples; k++)
			assert(isfinite(take->input[k]));
		for (size_t k = 0; k < take->samples * data->channels; k++)
			assert(!isinf(take->measured[k]) &&
			       (!take->late || (take->late[k] >= 0 && take->late[k] < 1)));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct hrpinn_model *model;
	const uint8_t *feed = memchr(data, '\f', size), *end = data + size;
	const uint8_t *from[] = { data, feed ? feed + 1 : end }, *to[] = { feed ?: end, end };
	struct hrpinn_recording files[2] = {};
	struct hrpinn_dataset *dataset;
	char path[2][32];
	int fd[2];

	model = model ?: hrpinn_model_parse(PLANT, strlen(PLANT), NULL);
	for (int i = 0; i < 2; i++) {
		fd[i] = memfd_create("recording", 0);
		if (write(fd[i], from[i], to[i] - from[i]) < 0)
			abort();
		snprintf(path[i], sizeof(path[i]), "/proc/self/fd/%d", fd[i]);
		files[i].path = path[i];
	}
	dataset = hrpinn_dataset_read(model, files, feed ? 2 : 1, NULL, NULL);
	if (dataset)
		check(&dataset->data);
	hrpinn_dataset_free(dataset);
	close(fd[0]);
	close(fd[1]);
	return 0;
}
