/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The signals that a user's list names, and the figures that go with them. */
#ifndef HRPINN_CONTROL_SELECT_H
#define HRPINN_CONTROL_SELECT_H

#include <math.h>

#include "model/hrpinn_control.h"
#include "model/public.h"

/* A measured signal's index is a state's, or the number of states plus an output's. */
struct selection {
	int count;
	int index[PLANT_MAX_PARAMETERS];
};

/* Fails unless @model has a plant with states that came from a description. */
int need_described_plant(const struct hrpinn_model *model);

int select_names(const struct plant *plant, enum hrpinn_selection among, const char *names,
		 struct selection *selection);
/* The place of @index in @selection, or -1. */
int selection_place(const struct selection *selection, int index);

static inline const struct plant_signal *measurable(const struct plant *plant, int index)
{
	return index < plant->states ? &plant->state[index] : &plant->output[index - plant->states];
}

/* The index of the state or output @name, or -1. */
int find_measurable(const struct plant *plant, const char *name);
/* The place of @name among @count signals, or -1. */
int find_signal(const struct plant_signal *signal, int count, const char *name);

/* Element @i of the product of a quaternion q and (i, j, k)[@axis] is this sign times q[*@from]. */
static inline int quaternion_tangent(int i, int axis, int *from)
{
	static const int sign[3][4] = { { -1, 1, 1, -1 }, { -1, -1, 1, 1 }, { -1, 1, -1, 1 } };

	*from = i ^ (axis + 1);
	return sign[axis][i];
}

/* Entry @i of @figures, or @otherwise if that is left to the default. */
static inline double figure_or(const double *figures, int i, double otherwise)
{
	return figures && !isnan(figures[i]) ? figures[i] : otherwise;
}

/* Fails unless @value, which is the @what of @name, can be squared and is not negative. */
int check_figure(const char *what, const char *name, double value, bool may_be_zero);

#endif /* HRPINN_CONTROL_SELECT_H */
