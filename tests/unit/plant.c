// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "model/reference.h"
#include "tests/unit/support/scratch.h"

#define HEAD "step 1\nstate speed\n"

static struct plant *parse(const char *text)
{
	struct plant *plant = plant_parse(text, "p");

	if (!plant)
		fail_msg("%s\n%s", text, hrpinn_error());
	return plant;
}

static void expect_refusal(const char *text, const char *message)
{
	if (plant_parse(text, "p") || !strstr(hrpinn_error(), message))
		fail_msg("%.200s\nexpected: %s\nfound: %s", text, message, hrpinn_error());
}

static double rate_of(const char *text, double at)
{
	const struct model model = { .plant = parse(text) };
	struct reference *reference = reference_create(&model);
	double rate;

	reference_derivative(reference, &at, NULL, &rate);
	reference_free(reference);
	plant_free(model.plant);
	return rate;
}

TEST(expressions_follow_the_usual_precedence)
{
	static const struct {
		const char *text;
		double value;
	} cases[] = {
		{ "1 + 2 * speed", 7 },
		{ "10 - speed - 2", 5 },
		{ "18 / speed / 2", 3 },
		{ "-speed^2", -9 },
		{ "(-speed)**2", 9 },
		{ "2^speed^2", 512 },
		{ "2^-speed", 0.125 },
		{ "2 * -speed", -6 },
		{ "sign(speed - 3) + sign(-speed)", -1 },
		{ "min(speed, 1) - max(speed, 1)", -2 },
		{ "sqrt(abs(-12 * speed))", 6 },
		{ "1 +\n  speed # goes on\n\n- 2", 2 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *text __autofree = xasprintf(HEAD "speed' = %s", cases[i].text);

		if (rate_of(text, 3) != cases[i].value)
			fail_msg("%s gave %g", cases[i].text, rate_of(text, 3));
	}
}

TEST(any_line_end_and_a_byte_order_mark_are_read)
{
	assert_true(rate_of("\xef\xbb\xbfstep 1\r\nstate x\r\n\r\nx' = 2 * x\r\n", 4) == 8);
	assert_true(rate_of("step 1\rstate x # \xc2\xb0\rx' = 2 * x", 4) == 8);
	expect_refusal("step 1\r\nstate x\r\n\r\nx' = y", "p:4:6:");
}

TEST(mistakes_are_placed_and_named)
{
	static const char *const cases[][2] = {
		{ HEAD "speed' = -sped",
		  "p:3:11: unknown name 'sped'; the nearest declared before it is 'speed'" },
		{ HEAD "speed' = tanhh(speed)",
		  "p:3:10: unknown function 'tanhh'; the nearest is 'tanh'" },
		{ HEAD "Speed' = 1", "p:3:1: 'Speed' is no state; the nearest is 'speed'" },
		{ HEAD "paramter k = 1", "found 'paramter'; the nearest is 'parameter'" },
		{ "step 1\nstate x, v\nx' = v", "p:2:10: state 'v' has no equation" },
		{ HEAD "speed' = 2 * (1 + speed\n", "p:3:14: this '(' is never closed" },
		{ HEAD "speed' = sin(speed))", "p:3:20: this ')' closes no bracket" },
		{ HEAD "speed' = (speed]", "p:3:16: expected an operator or ')', found ']'" },
		{ HEAD "speed' = 2 speed", "p:3:12: expected an operator or the end of the line" },
		{ HEAD "speed' = speed(2)", "p:3:10: 'speed' is no function; a product needs '*'" },
		{ HEAD "speed' = max 1", "p:3:14: expected '(' after a function" },
		{ HEAD "speed' = sin max", "p:3:14: expected '(' after a function" },
		{ HEAD "speed' = 1 +\nx = 1", "p:3:13: expected a number, a name or '('" },
		{ HEAD "speed' = 0,5", "p:3:11: expected an operator" },
		{ HEAD "speed' = 0x10", "p:3:10: expected a decimal number" },
		{ HEAD "speed' = 1 / 0", "p:3:12: this gives inf" },
		{ HEAD "speed' = \xe2\x88\x92speed", "p:3:10: found '\xe2\x88\x92'" },
		{ HEAD "speed' = sin(t)", "p:3:14: unknown name 't'; for time" },
		{ HEAD "speed = 1", "p:3:1: 'speed' is already declared, on line 2" },
		{ HEAD "speed'' = 1", "p:3:1: equations are of first order" },
		{ HEAD "speed' = 1\nspeed' = 2", "p:4:1: 'speed' already has an equation" },
		{ HEAD "step 2", "p:3:1: 'step' is already set, on line 1" },
		{ HEAD "parameter k = speed", "p:3:15: expected a constant" },
		{ HEAD "residual r = network(speed)\nspeed' = 1",
		  "p:3:10: residual 'r' enters no" },
		{ HEAD "residual r = network(r)", "p:3:22: unknown name 'r'" },
		{ HEAD "integrator rk45", "p:3:12: expected rk4, heun, euler or semi-implicit" },
		{ HEAD "substeps 1.5", "p:3:10: found 1.5 substeps" },
		{ "state x in [1, 0]", "p:1:12: the lower limit, 1, must be below" },
		{ "state x wraps [0, inf]", "p:1:15: a state wraps between finite limits" },
		{ "state exp", "p:1:7: 'exp' belongs to the language" },
		{ "step 0", "p:1:6: found a step of 0 s" },
		{ "step 1 sec", "p:1:8: expected ns, us, ms, s, min, h or Hz" },
		{ "version 2", "p:1:9: found version 2 of the format, expected 1" },
		{ "state x\nx' = 1", "p: found no time step" },
		{ "", "p: found no state" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_refusal(cases[i][0], cases[i][1]);
}

/* @line is a format that may use its number twice. */
static char *repeated(const char *head, const char *line, int count, const char *tail)
{
	char *text;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	fputs(head, stream);
	for (int i = 0; i < count; i++)
		fprintf(stream, line, i, i);
	fputs(tail, stream);
	fclose(stream);
	return text;
}

TEST(each_limit_is_reached_and_not_passed)
{
	static const struct {
		const char *head, *line;
		int most;
		const char *tail, *message;
	} cases[] = {
		{ "step 1\n", "state x%d\nx%d' = 1\n", PLANT_MAX_STATES, "", " states" },
		{ HEAD, "input u%d\n", 32, "speed' = 1", "at most 32 inputs" },
		{ HEAD, "output y%d = %d\n", 32, "speed' = 1", "at most 32 outputs" },
		{ HEAD, "parameter k%d = %d\n", 1024, "speed' = 1", "at most 1024 parameters" },
		{ HEAD "speed' = ", "-", 63, "speed", "nest at most 64 deep" },
		{ HEAD "speed' = speed", "+speed", 32765, "", "more than 32768 terms" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		for (int extra = 0; extra < 2; extra++) {
			char *text __autofree = repeated(cases[i].head, cases[i].line,
							 cases[i].most + extra, cases[i].tail);

			if (extra)
				expect_refusal(text, cases[i].message);
			else
				plant_free(parse(text));
		}
	}
}

TEST(edits_keep_the_rest_of_the_text)
{
	struct plant *plant = parse("step(5) ms # fast\nstate x\n"
				    "parameter a = 1/3, b = 2 trainable # N\nx' = a * b");
	char *text __autofree = NULL;

	plant->parameter[1].value = -0.1;
	plant->step = 0.25;
	plant->substeps = 4;
	text = plant_text(plant);
	assert_string_equal(text,
			    "step 0.25 # fast\nstate x\n"
			    "parameter a = 1/3, b = -0.1 trainable # N\nx' = a * b\nsubsteps 4\n");
	plant_free(plant);
}

TEST(positions_are_found_in_any_order_of_declaration)
{
	struct plant *plant = parse("step 1\nstate v, x, heat\nv' = -x\nx' = v\nheat' = -heat");

	assert_false(plant_is_position(plant, 0));
	assert_true(plant_is_position(plant, 1));
	assert_false(plant_is_position(plant, 2));
	plant_free(plant);
}

TEST(the_stored_sample_of_version_1_keeps_its_meaning)
{
	const double at[] = { 0.5, 0.25, -3, 4 }, input[] = { 2, 0.75 };
	const double torque = 0.5 * 2 - 0.75 * cos(0.5) - 0.1 * tanh(-3);
	const double expected[] = {
		-3,	     -1.5 / M_PI,      torque / 0.025, 4 / (1 + exp(-4)) - 0.5,
		-3 * torque, 4 + pow(2, -0.25)
	};
	struct plant *plant = plant_read("tests/fuzz/plant/version1.plant");
	const struct model model = { .plant = plant };
	struct reference *reference;
	double found[6];

	assert_non_null(plant);
	assert_true(plant->step == 0.005 && plant->substeps == 2 && plant->interpolate);
	assert_int_equal(plant->integrator, INTEGRATOR_HEUN);
	assert_true(plant->state[0].limit == LIMIT_WRAP && plant->state[0].low == -M_PI);
	assert_true(plant->state[1].limit == LIMIT_WRAP && plant->state[1].high == 1);
	assert_true(plant->state[3].limit == LIMIT_BOUNDS && isinf(plant->state[3].high));
	assert_true(plant->parameter[0].trainable && !plant->parameter[1].trainable);
	assert_true(plant->residuals == 2 && plant->features == 2);
	assert_string_equal(plant->feature[1].name, "sin(angle)");

	plant_drop_residual(plant);
	reference = reference_create(&model);
	reference_derivative(reference, at, input, found);
	reference_output(reference, at, input, found + 4);
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		assert_true(fabs(found[i] - expected[i]) < 1e-12);
	reference_free(reference);
	plant_free(plant);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(expressions_follow_the_usual_precedence),
		cmocka_unit_test(any_line_end_and_a_byte_order_mark_are_read),
		cmocka_unit_test(mistakes_are_placed_and_named),
		cmocka_unit_test(each_limit_is_reached_and_not_passed),
		cmocka_unit_test(edits_keep_the_rest_of_the_text),
		cmocka_unit_test(positions_are_found_in_any_order_of_declaration),
		cmocka_unit_test(the_stored_sample_of_version_1_keeps_its_meaning),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
