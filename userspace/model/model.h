/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A model: a plant, a network, or both with the scaling that joins them. */
#ifndef HRPINN_MODEL_H
#define HRPINN_MODEL_H

#include "model/net/net.h"
#include "model/plant/plant.h"

/* One input or output of the network: physical = offset + scale * normalised. */
struct port {
	char name[HRPINN_SIGNAL_NAME_SIZE];
	double offset, scale;
	double low, high; /* inputs: the physical range trained on; infinite if unknown */
};

struct model {
	struct plant *plant; /* NULL for a bare network */
	struct net *net; /* NULL for physics alone */
	struct port *in, *out; /* net->in and net->out of them */
};

/*
 * Takes over @plant and @net, even on failure; either may be NULL. Ports start
 * unscaled, with unknown ranges, named after the plant's signals or in0, out0...
 */
struct model *model_create(struct plant *plant, struct net *net);
struct model *model_copy(const struct model *model);
void model_free(struct model *model);

/* Reads a native model, a .khrp file, or a plant description that has no residual. */
struct model *model_read(const char *path);
/* Weights are stored as floats; model_round() gives in memory what will be read back. */
int model_write(const struct model *model, const char *path);
void model_round(struct model *model);
int model_write_khrp(const struct model *model, const char *path);

/* The network in physical units, with a tape of net_tape_size(). */
void model_network(const struct model *model, const double *x, double *y, double *tape);

#endif /* HRPINN_MODEL_H */
