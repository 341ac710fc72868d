/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * libhrpinn-model: weights of few bits, and what they do to a model. The arithmetic stays in
 * floating point. See hrpinn_model.h for errors.
 */
#ifndef HRPINN_QUANT_LIBRARY_H
#define HRPINN_QUANT_LIBRARY_H

#include "hrpinn_model.h"

#ifdef __cplusplus
extern "C" {
#endif

#define HRPINN_QUANT_MIN_BITS 2
#define HRPINN_QUANT_MAX_BITS 16

/* The first of each is the default: the next one or, in a study, all that are of interest. */
enum hrpinn_quant_scheme {
	HRPINN_SCHEME_DEFAULT,
	HRPINN_SCHEME_COMPENSATED, /* a scale for each edge or row; rounding that keeps the outputs */
	HRPINN_SCHEME_TENSOR, /* one scale for each tensor; each weight rounded on its own */
};

/* What is rounded. A model holds quantised weights alone; the other modes are emulated. */
enum hrpinn_quant_mode {
	HRPINN_ROUND_DEFAULT, /* the weights; in a study of the tensor scheme, each mode */
	HRPINN_ROUND_ALL, /* weights, inputs, activations and states */
	HRPINN_ROUND_RESIDUAL, /* all but the states */
	HRPINN_ROUND_WEIGHTS,
	HRPINN_ROUND_ACTIVATIONS,
	HRPINN_ROUND_INPUTS,
};

/**
 * struct hrpinn_quant_options - zeros select the defaults
 * @scheme: of the weights
 * @mode: what is rounded
 * @bits: of each value: 8 or, in a study, 16, 8, 6 and 4
 * @points: typical physical inputs of the network, [@point_count][inputs]; or its trained range
 * @point_count: see @points
 * @starts: of the rollouts that measure divergence, [@start_count][states]; or 20 in the trained range
 * @start_count: see @starts
 * @inputs: of the plant in those rollouts, [@input_rows][inputs], with the last row held; or zeros
 * @input_rows: see @inputs
 * @steps: of each rollout: 2000
 * @threshold: the distance in normalised state beyond which a rollout has diverged: 0.1
 */
struct hrpinn_quant_options {
	enum hrpinn_quant_scheme scheme;
	enum hrpinn_quant_mode mode;
	uint32_t bits;
	const double *points;
	uint64_t point_count;
	const double *starts;
	uint64_t start_count;
	const double *inputs;
	uint64_t input_rows, steps;
	double threshold;
};

/*
 * Gives a copy of @model with quantised weights, to free with hrpinn_model_free(). If @report is
 * not NULL, it is set to what hrpinn_quant_study() would give for that copy. In all three calls,
 * @options and @progress may be NULL.
 */
struct hrpinn_model *hrpinn_quantize(const struct hrpinn_model *model,
				     const struct hrpinn_quant_options *options, char **report,
				     const struct hrpinn_progress *progress);

/* Measures each scheme, width and mode that @options leave open. Gives JSON to free with free(). */
char *hrpinn_quant_study(const struct hrpinn_model *model,
			 const struct hrpinn_quant_options *options,
			 const struct hrpinn_progress *progress);

/*
 * Sets y[@count][outputs] to the quantised network at x[@count][inputs], in physical units or,
 * if @normalized, without the model's scaling.
 */
int hrpinn_quant_evaluate(const struct hrpinn_model *model,
			  const struct hrpinn_quant_options *options, bool normalized,
			  const double *x, uint64_t count, double *y,
			  const struct hrpinn_progress *progress);

#ifdef __cplusplus
}
#endif

#endif /* HRPINN_QUANT_LIBRARY_H */
