// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Models through their files, with floats and with quantised weights. */
#include <math.h>
#include <unistd.h>

#include "model/format/format.h"
#include "model/net/packing.h"
#include "model/quant/quantize.h"
#include "tests/unit/support/random_net.h"
#include "tests/unit/support/scratch.h"

static struct model *duffing_model(enum architecture architecture)
{
	const struct net_shape shape = { architecture, 2, .width = { 2, 3, 1 } };
	struct rng rng = rng_seed(0, 0);
	struct model *model = model_create(plant_builtin("duffing"), net_create(&shape, &rng));

	model->in[0].offset = 0.25;
	model->in[1].scale = 3;
	model->out->scale = -1.7;
	model_round(model);
	return model;
}

static void expect_same_function(const struct model *a, const struct model *b, double tolerance)
{
	double *tape __autofree = NEW(double, net_tape_size(a->net));
	double x[3], ya[2], yb[2];
	struct rng rng = rng_seed(0, 1);

	for (int point = 0; point < 50; point++) {
		for (int i = 0; i < 3; i++)
			x[i] = rng_uniform(&rng, -3, 3);
		model_network(a, x, ya, tape);
		model_network(b, x, yb, tape);
		for (int j = 0; j < a->net->out; j++)
			assert_true(fabs(ya[j] - yb[j]) <= tolerance);
	}
}

static void expect_round_trip(const struct model *model, const char *path, double tolerance)
{
	struct model *again;

	assert_int_equal(model_write(model, path), 0);
	again = model_read(path);
	assert_non_null(again);
	expect_same_function(model, again, tolerance);
	model_free(again);
}

/* What follows a safetensors file's header. */
static size_t tensor_bytes(const char *path)
{
	size_t size;
	uint8_t *data __autofree = file_read(path, MODEL_MAX_FILE_SIZE, &size);

	return size - 8 - bytes_get(data, 8);
}

TEST(every_network_is_stored_exactly_in_the_bits_that_it_claims)
{
	for (int family = 0; family < RANDOM_NET_FAMILIES; family++) {
		struct rng rng = rng_seed(family, 2);
		struct model *model = model_create(NULL, random_net(family, 3, 2, &rng));
		struct points points = quantize_usual_points(model);
		size_t knots;

		points.count = 200;
		expect_round_trip(model, "float", 0);
		knots = tensor_bytes("float") - packing_bytes(NULL, model->net);
		for (int bits = PACKING_MIN_BITS + family % 2; bits <= PACKING_MAX_BITS;
		     bits += 2) {
			struct model *few =
				bits % 3 ? quantize_per_tensor(model, bits) :
					   quantize_compensated(model, bits, &points, NULL);

			expect_round_trip(few, "few", 0);
			assert_int_equal(tensor_bytes("few"),
					 knots + packing_bytes(few->packing, few->net));
			model_free(few);
		}
		free(points.x);
		model_free(model);
	}
}

TEST(compensation_beats_plain_rounding_on_other_points)
{
	for (int family = 0; family < RANDOM_NET_FAMILIES; family++) {
		struct rng rng = rng_seed(family, 3);
		struct model *model = model_create(NULL, random_net(family, 2, 1, &rng));
		struct points all = quantize_usual_points(model), seen = { all.x, 1024 };
		const struct points unseen = { all.x + 2 * seen.count, 1024 };
		struct model *plain = quantize_compensated(model, 6, &(struct points){}, NULL);
		struct model *best = quantize_compensated(model, 6, &seen, NULL);

		assert_true(networks_differ(model->net, best->net, &unseen) <
			    0.8 * networks_differ(model->net, plain->net, &unseen));
		model_free(plain);
		model_free(best);
		free(all.x);
		model_free(model);
	}
}

TEST(weights_trained_after_quantising_are_stored_as_floats)
{
	struct model *model = duffing_model(ARCH_KAN), *few = quantize_per_tensor(model, 4);

	few->net->weight[0] = 0.123f;
	expect_round_trip(few, "model", 0);
	model_free(few);
	model_free(model);
}

TEST(khrp_takes_in_the_scaling)
{
	struct model *kan = duffing_model(ARCH_KAN), *mlp = duffing_model(ARCH_MLP);

	mlp->out->offset = 0.4;
	expect_round_trip(kan, "kan.khrp", 1e-6);
	expect_round_trip(mlp, "mlp.khrp", 1e-6);
	model_free(kan);
	model_free(mlp);
}

static void expect_refusal(struct model *model, const char *path, const char *message)
{
	assert_true(model_write(model, path) < 0);
	expect_error(message);
	assert_int_equal(access(path, F_OK), -1);
	model_free(model);
}

TEST(what_a_format_cannot_hold_is_named)
{
	struct model *model = duffing_model(ARCH_KAN);

	model->out->offset = 1;
	expect_refusal(model, "a.khrp", "no output offset in a KAN");
	model = duffing_model(ARCH_MLP);
	model->plant->integrator = INTEGRATOR_RK4;
	expect_refusal(model, "a.khrp", "one Euler step; this model has 1 of rk4");
	model = duffing_model(ARCH_MLP);
	model->net->layer->activation = ACT_TANH;
	expect_refusal(model, "a.khrp", "no activation but ReLU");
	model = duffing_model(ARCH_MLP);
	for (int n = 0; n < model->plant->nodes; n++)
		model->plant->node[n].value *= 1.001;
	expect_refusal(model, "a.khrp", "this model has others");
	expect_refusal(duffing_model(ARCH_ERKAN), "a.khrp", "this one is gaussian");
	model = duffing_model(ARCH_MLP);
	model->net->weight[1] = NAN;
	expect_refusal(model, "a", "layer 0: a weight is nan");
	model = duffing_model(ARCH_MLP);
	model->in->scale = 0;
	expect_refusal(model, "a", "a scale other than zero");
}

TEST(a_file_cut_anywhere_is_called_truncated)
{
	static const char *const paths[] = { "a.khrp", "a.safetensors" };
	struct model *model = duffing_model(ARCH_KAN);

	for (size_t p = 0; p < ARRAY_SIZE(paths); p++) {
		uint8_t *data __autofree = NULL;
		size_t size;

		assert_int_equal(model_write(model, paths[p]), 0);
		data = file_read(paths[p], MODEL_MAX_FILE_SIZE, &size);
		while (--size > 4) {
			data[size] = '\0';
			assert_null(model_parse(data, size, paths[p]));
			expect_error("truncated");
		}
	}
	model_free(model);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(every_network_is_stored_exactly_in_the_bits_that_it_claims),
		cmocka_unit_test(compensation_beats_plain_rounding_on_other_points),
		scratch_test(weights_trained_after_quantising_are_stored_as_floats),
		scratch_test(khrp_takes_in_the_scaling),
		scratch_test(what_a_format_cannot_hold_is_named),
		scratch_test(a_file_cut_anywhere_is_called_truncated),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
