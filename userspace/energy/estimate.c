// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "support/base.h"
#include "energy/estimate.h"

void estimates_init(struct estimates *estimates, const struct recording *recording)
{
	*estimates = (struct estimates){
		.load = NEW(struct estimate, recording->windows),
		.load_of = NEW(int, recording->windows),
	};
	for (size_t i = 0; i < recording->windows; i++) {
		const struct window *window = &recording->window[i];
		size_t load = 0;

		estimates->load_of[i] = -1;
		if (window->kind <= WINDOW_MARKER)
			continue;
		while (load < estimates->count &&
		       !windows_match(estimates->load[load].first, window))
			load++;
		if (load == estimates->count)
			estimates->load[estimates->count++].first = window;
		estimates->load_of[i] = (int)load;
	}
}

void estimates_release(struct estimates *estimates)
{
	free(estimates->load);
	free(estimates->load_of);
}

void estimate_add(struct estimate *load, const struct window *window, double board, double added)
{
	double share = window_length(window) / (load->time + window_length(window));

	load->windows++;
	load->time += window_length(window);
	load->steps += (double)window->steps;
	load->busy += window->busy;
	load->board += share * (board - load->board);
	load->added += share * (added - load->added);
}

double estimate_doubt(const struct estimate *load)
{
	const struct doubt *doubt = &load->doubt;

	return hypot(hypot(doubt->noise, doubt->resolution), hypot(doubt->idle, doubt->alignment));
}

bool estimate_is_resolved(const struct estimate *load)
{
	return load->added > estimate_doubt(load) && load->added > 1.001 * load->resolution;
}

double estimate_ceiling(const struct estimate *load)
{
	return fmax(fmax(load->added, 0) + estimate_doubt(load), load->resolution);
}

/* Beyond the table, the first terms of the Cornish-Fisher series are within 0.1%. */
double student_95(double freedom)
{
	static const double table[] = { 12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306 };

	if (freedom < 9)
		return table[freedom < 1 ? 0 : (int)freedom - 1];
	return NORMAL_95 + 2.3723 / freedom + 2.8225 / (freedom * freedom);
}
