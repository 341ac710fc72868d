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

#define VECTORS "step 1\nstate v[3], w[2]\ninput u\n"

TEST(mistakes_of_shapes_functions_tables_and_delays_are_placed)
{
	static const char *const cases[][2] = {
		{ VECTORS "a = v + w",
		  "p:4:7: '+' goes element by element, but the shapes differ" },
		{ VECTORS "a = [v, v] * v", "p:4:12: '*' goes element by element" },
		{ VECTORS "v' = w", "p:4:6: 'v' is a vector of 3, but this is a vector of 2" },
		{ VECTORS "v[1]' = w", "p:4:9: 'v_1' is a number, but this is a vector of 2" },
		{ VECTORS "a = [v, v] @ w", "p:4:12: '@' takes as many columns" },
		{ VECTORS "a = 2 @ w", "p:4:7: '@' takes" },
		{ VECTORS "a = [v, w]", "p:4:9: expected a vector of 3 like the first" },
		{ VECTORS "a = [1, w]", "p:4:9: expected a number like the first" },
		{ VECTORS "a = v[3]", "p:4:7: found the index 3, expected 0 to 2" },
		{ VECTORS "a = v[-1]", "p:4:7: found the index -1" },
		{ VECTORS "a = v[u]", "p:4:7: expected a constant" },
		{ VECTORS "a = u[0]", "p:4:7: a number has no elements" },
		{ VECTORS "a = cross(v, w)", "p:4:5: 'cross' takes two vectors of 3" },
		{ VECTORS "a = dot(v, w)", "p:4:5: 'dot' takes two vectors of one length" },
		{ VECTORS "a = rotate(v, v)", "p:4:5: 'rotate' takes a quaternion and" },
		{ VECTORS "a = solve([v, v], w)", "p:4:5: 'solve' takes a square matrix" },
		{ VECTORS "a = solve([[1, 2], [2, 4]], w)", "p:4:5: this matrix is singular" },
		{ VECTORS "a = solve([[0, u], [0, 1]], w)", "p:4:5: this matrix is singular" },
		{ VECTORS "a = atan2(u)", "p:4:5: 'atan2' takes 2 arguments, found 1" },
		{ VECTORS "a = if(u, 1, 2)", "p:4:5: 'if' takes a condition first" },
		{ VECTORS "a = if(u == 1, 1, 2)", "p:4:10: found '=='" },
		{ VECTORS "a = u > 0 and u", "p:4:11: 'and' takes conditions" },
		{ VECTORS "a = clamp(u, 1, 0)", "p:4:5: the lower limit, 1, is above" },
		{ VECTORS "a = if(1 > 0, 1 / 0, u)", "p:4:5: this gives inf" },
		{ VECTORS "a = [1, 2\nb = 3", "p:4:5: this '[' is never closed" },
		{ VECTORS "v' = 0\nw[0]' = 1", "p:2:13: state 'w_1' has no equation" },
		{ VECTORS "v' = 0\nnext v[2] = 1", "p:5:6: 'v_2' already has an equation" },
		{ VECTORS "input v_1", "p:4:7: 'v_1' would name two things" },
		{ VECTORS "function f(x) = f(x - 1)", "p:4:17: 'f' calls itself" },
		{ VECTORS "function norm(x) = norm(x)", "p:4:20: 'norm' calls itself" },
		{ VECTORS "function f(x) = g(x)\nfunction g(x) = f(x)",
		  "p:4:17: unknown function 'g'" },
		{ VECTORS "function f(x) = x + y", "p:4:21: unknown name 'y'" },
		{ VECTORS "function f(x) = x + v\na = f(w)", "p:5:5: '+' goes element" },
		{ VECTORS "function f(x) = x\na = f", "p:5:6: expected '(' after a function" },
		{ VECTORS "table f = [[0, 1], [2, 1], [1, 3]]",
		  "p:4:11: a table's points must be sorted" },
		{ VECTORS "table f = [[0, 1], [0, 2]]", "p:4:11: a table's points must be sorted" },
		{ VECTORS "table f = [[0, 1]]", "p:4:11: a table needs two points" },
		{ VECTORS "table f = [0, 1]", "p:4:11: expected points such as" },
		{ VECTORS "table f from \"f.csv\"",
		  "p:4:14: a stored description holds its tables" },
		{ VECTORS "a = delay(w, 1)", "p:4:5: only inputs can be delayed, and 'w_0'" },
		{ VECTORS "v' = 0\nw' = delay(u, 4097)", "p:5:6: this delay can be 4097 s" },
		{ VECTORS "v' = 0\nw' = delay(u, -1)", "p:5:6: this delay can be -1 s" },
		{ VECTORS "parameter L = 1 trainable\nv' = 0\nw' = delay(u, L)",
		  "p:6:6: a delay that can change needs finite bounds" },
		{ VECTORS "parameter k = 2 in [0, 1]", "p:4:15: k = 2 is outside its bounds" },
		{ VECTORS "parameter k[2] = [1, 2, 3]", "p:4:18: 'k' is a vector of 2" },
		{ VECTORS "state x in [0, 1] = 2", "p:4:21: x = 2 is outside its bounds" },
		{ VECTORS "state x = u", "p:4:11: a starting value may depend on parameters" },
		{ VECTORS "state q[3] quaternion", "p:4:7: a quaternion is a vector of 4" },
		{ VECTORS "state x[60]", "p:4:7: a plant has at most 64 states" },
		{ VECTORS "state x[1e9]", "p:4:9: found a length of 1e+09" },
		{ VECTORS "a = dt\nparameter dt = 1", "p:5:11: 'dt' has stood for the step" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_refusal(cases[i][0], cases[i][1]);
}

TEST(the_later_words_may_still_be_names)
{
	static const char *const words[] = {
		"table", "next",    "function",	  "dt",	     "norm",	 "if",	  "and",
		"or",	 "not",	    "in",	  "from",    "delay",	 "sum",	  "floor",
		"tan",	 "tunable", "quaternion", "delayed", "implicit", "solve", "mod",
	};
	static const char *const uses[] = {
		"step 1\nstate #\n#' = # - 1 + #",
		HEAD "# = speed - 1\nspeed' = # + speed",
		HEAD "parameter # = 2 trainable\nspeed' = -# +\n  # * 2 + speed",
		HEAD "output # = speed - 1\nspeed' = speed + #",
	};

	for (size_t i = 0; i < ARRAY_SIZE(words) * ARRAY_SIZE(uses); i++) {
		char text[200], *end = text;

		for (const char *at = uses[i % ARRAY_SIZE(uses)]; *at; at++)
			end = stpcpy(end,
				     *at == '#' ? words[i / ARRAY_SIZE(uses)] : (char[]){ *at, 0 });
		if (rate_of(text, 3) != 5)
			fail_msg("%s gave %g", text, rate_of(text, 3));
	}
	assert_true(rate_of(HEAD "norm = norm([speed, 4])\nspeed' = norm", 3) == 5);
}

TEST(a_function_sees_its_arguments_and_what_is_above_it)
{
	assert_true(rate_of(HEAD "k = 10\nfunction f(speed, b) = k * speed + b\n"
				 "function g(k) = f(k, k)\nspeed' = g(2) + speed",
			    3) == 25);
	assert_true(rate_of(HEAD "function sinc(x) = if(abs(x) < 1e-9, 1, sin(x) / x)\n"
				 "speed' = sinc(0) + sinc(speed)",
			    0) == 2);
	assert_true(rate_of(HEAD "function clamp(x) = 2 * x\nspeed' = clamp(speed)", 3) == 6);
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
		{ "step 1\n", "state x%d\nx%d' = 1\n", 64, "", "at most 64 states" },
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

TEST(what_expands_past_the_limits_is_refused)
{
	static const char *const cases[][3] = {
		{ "function f0(x) = x\n", "function f%d(x) = f%d(x) + f%d(x)\n", "operations" },
		{ "function f0(x) = sin(x)\n", "function f%d(x) = f%d(f%d(x))\n", "32768 terms" },
		{ "parameter M[32][32] = 1\nfunction f0(x) = x * M\n",
		  "function f%d(x) = f%d(x) @ f%d(x)\n", "32768 terms" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char text[2000], *end = stpcpy(stpcpy(text, HEAD), cases[i][0]);

		for (int k = 1; k <= 25; k++)
			end += sprintf(end, cases[i][1], k, k - 1, k - 1);
		stpcpy(end, "speed' = sum(f25(speed))");
		expect_refusal(text, cases[i][2]);
	}
	expect_refusal(
		"step 1\nintegrator implicit\nsubsteps 64\nstate x[64]\nx' = sin(x) * norm(x)",
		"p:3:10: with every stage and substep written out");
}

TEST(vectors_tables_and_dead_times_are_written_back)
{
	struct plant *plant = parse("step 0.5\nstate x\ninput u[2], w delayed 500 ms\n"
				    "parameter J[2] = 1 in [0, 9] trainable, M = [[1, 2], [3, 4]]\n"
				    "table f = [[0, 1], [2, 3]] trainable # V\n"
				    "x' = f(sum(M @ J * u)) + w");
	struct plant *once, *twice;

	assert_int_equal(plant_set_parameter(plant, plant_find_parameter(plant, "J[1]"), 10),
			 -ERANGE);
	assert_int_equal(plant_set_parameter(plant, plant_find_parameter(plant, "J_1"), 2.5), 0);
	assert_int_equal(plant_set_parameter(plant, plant_find_parameter(plant, "M[1][0]"), -7), 0);
	assert_int_equal(plant_set_parameter(plant, plant_find_parameter(plant, "f_1"), 0.1), 0);
	once = plant_delay_input(plant, 1, 1.25);
	twice = plant_delay_input(once, 2, 2);
	assert_string_equal(twice->text,
			    "step 0.5\nstate x\ninput u[2] delayed [0, 1.25], w delayed 2\n"
			    "parameter J[2] = [1, 2.5] in [0, 9] trainable, M = [[1, 2], [-7, 4]]\n"
			    "table f = [[0, 1], [2, 0.1]] trainable # V\n"
			    "x' = f(sum(M @ J * u)) + w");
	assert_true(!plant_history(twice, 0) && plant_history(twice, 1) == 3);
	assert_true(plant_history(once, 2) == 1 && plant_history(twice, 2) == 4);
	plant_free(plant);
	plant_free(once);
	plant_free(twice);
}

TEST(a_delay_line_follows_a_plain_parameter)
{
	struct plant *plant = parse(HEAD "input u\nparameter L = 2\nspeed' = delay(u, 3 * L)");

	assert_int_equal(plant_set_parameter(plant, 0, 10), 0);
	assert_int_equal(plant_set_parameter(plant, 0, 2000), -ERANGE);
	assert_int_equal(plant_history(plant, 0), 30);
	plant_free(plant);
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
		cmocka_unit_test(mistakes_of_shapes_functions_tables_and_delays_are_placed),
		cmocka_unit_test(the_later_words_may_still_be_names),
		cmocka_unit_test(a_function_sees_its_arguments_and_what_is_above_it),
		cmocka_unit_test(what_expands_past_the_limits_is_refused),
		cmocka_unit_test(vectors_tables_and_dead_times_are_written_back),
		cmocka_unit_test(a_delay_line_follows_a_plain_parameter),
		cmocka_unit_test(each_limit_is_reached_and_not_passed),
		cmocka_unit_test(edits_keep_the_rest_of_the_text),
		cmocka_unit_test(positions_are_found_in_any_order_of_declaration),
		cmocka_unit_test(the_stored_sample_of_version_1_keeps_its_meaning),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
