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

struct calibration;
struct packing;

struct model {
	struct plant *plant; /* NULL for a bare network */
	struct net *net; /* NULL for physics alone */
	struct port *in, *out; /* net->in and net->out of them */
	/* These may be NULL. Both are disregarded once the weights have changed. */
	struct calibration *calibration; /* the ranges that came in a .khrp file */
	struct packing *packing; /* of quantised weights */
};

/*
 * Takes over @plant and @net, even on failure; either may be NULL. Ports start
 * unscaled, with unknown ranges, named after the plant's signals or in0, out0...
 */
struct model *model_create(struct plant *plant, struct net *net);
struct model *model_copy(const struct model *model);
void model_free(struct model *model);

#define MODEL_MAX_FILE_SIZE (256 << 20)

/* Reads a native model, a .khrp file, or a plant description, whose residual is then dropped. */
struct model *model_read(const char *path);
/* The same for a file's contents, which a NUL follows. @origin names them in messages. */
struct model *model_parse(const void *data, size_t size, const char *origin);
/*
 * Writes a native model, unless @path ends in ".khrp". Weights are stored as floats;
 * model_round() gives in memory what will be read back.
 */
int model_write(const struct model *model, const char *path);
bool model_path_is_khrp(const char *path);
void model_round(struct model *model);

/* Fails unless a port's numbers are finite floats, its scale is not zero and its range is one. */
int model_check_ports(const struct model *model);

/*
 * Holds input @i of the network within @low to @high, in physical units; an infinite end is not
 * held. The hold is kept in the network's own units, so set the port's scaling first.
 */
void model_hold_input(struct model *model, int i, double low, double high);
void model_input_hold(const struct model *model, int i, double *low, double *high);

/* The network's input that is state number @state itself, or -1. */
int model_state_port(const struct model *model, int state);

static inline double port_normalize(const struct port *port, double physical)
{
	return (physical - port->offset) / port->scale;
}

static inline double port_restore(const struct port *port, double normalized)
{
	return port->offset + port->scale * normalized;
}

/* The network in physical units, with a tape of net_tape_size(). */
void model_network(const struct model *model, const double *x, double *y, double *tape);

#endif /* HRPINN_MODEL_H */
