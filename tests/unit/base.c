// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <float.h>
#include <glob.h>
#include <math.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/entry.h"
#include "support/output.h"
#include "tests/unit/support/scratch.h"

static const char *spelled(float value)
{
	static char text[NUMBER_TEXT_SIZE];

	*format_float(text, value) = '\0';
	return text;
}

TEST(floats_are_spelled_briefly)
{
	static const struct {
		float value;
		const char *text;
	} cases[] = {
		{ 0, "0" },
		{ -0.0f, "-0" },
		{ 0.1f, "0.1" },
		{ -1.5f, "-1.5" },
		{ 1200, "1200" },
		{ 1e-4f, "0.0001" },
		{ 1e10f, "1e+10" },
		{ FLT_MAX, "3.4028235e+38" },
		{ FLT_TRUE_MIN, "1e-45" },
		{ -INFINITY, "-inf" },
		{ NAN, "nan" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(spelled(cases[i].value), cases[i].text);
}

TEST(floats_read_back_exactly)
{
	for (uint32_t bits = 1; bits < 0x7f800000; bits += bits & 0x7fffff ? 4093 : 1) {
		float value;

		memcpy(&value, &bits, sizeof(value));
		if (strtof(spelled(value), NULL) != value ||
		    (float)strtod(spelled(value), NULL) != value)
			fail_msg("%a became %s", value, spelled(value));
	}
	for (int power = -149; power < 128; power++)
		assert_true(strtof(spelled(ldexpf(1, power)), NULL) == ldexpf(1, power));
}

static int significant_digits(const char *text)
{
	int digits = 0, zeros = 0;

	for (text += strspn(text, "-0."); *text && *text != 'e'; text++) {
		digits += *text != '.';
		zeros = *text == '0' ? zeros + 1 : *text == '.' ? zeros : 0;
	}
	return digits - zeros;
}

TEST(doubles_read_back_from_the_fewest_digits)
{
	struct rng rng = rng_seed(1, 0);

	assert_string_equal(number_text(0.1 + 0.2).text, "0.30000000000000004");
	assert_string_equal(number_text(5412345.3).text, "5412345.3");
	assert_string_equal(number_text(-6.62607015e-34).text, "-6.62607015e-34");
	assert_string_equal(number_text(DBL_MAX).text, "1.7976931348623157e+308");
	assert_string_equal(number_text(DBL_TRUE_MIN).text, "5e-324");
	for (int power = -1074; power < 1024; power++)
		assert_true(strtod(number_text(ldexp(1, power)).text, NULL) == ldexp(1, power));
	for (int i = 0; i < 100000; i++) {
		double value = ldexp(rng_uniform(&rng, 1, 2), (int)rng_uniform(&rng, -1074, 1023));
		char shorter[400];
		int digits = significant_digits(number_text(value).text);

		snprintf(shorter, sizeof(shorter), "%.*g", digits - 1, value);
		/* Only a large integer can be shortened to a midpoint, which is never used. */
		if (strtod(number_text(value).text, NULL) != value ||
		    (digits > 1 && strtod(shorter, NULL) == value &&
		     !(value > 1e15 && value < 1e40)))
			fail_msg("%a became %s", value, number_text(value).text);
	}
}

static int allocate(size_t size)
{
	LIBRARY_ENTRY(-ENOMEM);

	assert_true(uselocale(NULL) == c_locale());
	free(xcalloc(size, 1));
	return 0;
}

TEST(an_entry_turns_a_lack_of_memory_into_an_error)
{
	assert_int_equal(allocate(SIZE_MAX), -ENOMEM);
	expect_error("out of memory");
	assert_true(uselocale(NULL) == LC_GLOBAL_LOCALE);
	assert_int_equal(allocate(1), 0);
}

TEST(an_input_is_spared_under_any_name)
{
	put_file("in.csv", "t,x\n0,1\n");
	assert_int_equal(symlink("in.csv", "soft") || link("in.csv", "hard"), 0);
	assert_int_equal(output_guard("./in.csv", OUTPUT_TABLE, NULL, "in.csv"), -EINVAL);
	assert_int_equal(output_guard("soft", OUTPUT_TABLE, "in.csv"), -EINVAL);
	assert_int_equal(output_guard("hard", OUTPUT_TABLE, "absent", "soft"), -EINVAL);
	expect_error("hard is the input");
	assert_int_equal(output_guard("new.csv", OUTPUT_TABLE, "in.csv"), 0);
	assert_int_equal(output_guard("/dev/null", OUTPUT_TABLE, "/dev/null"), 0);
	assert_int_equal(output_guard("absent/new.csv", OUTPUT_TABLE), -ENOENT);
	assert_int_equal(output_guard(".", OUTPUT_TABLE), -EISDIR);
}

TEST(a_file_is_replaced_only_by_its_own_kind)
{
	static const struct {
		const char *text;
		enum output_kind kind;
	} files[] = {
		{ "t,x\n0,1\n", OUTPUT_TABLE },
		{ "y\n0.5\n", OUTPUT_TABLE },
		{ "step 1 s\nstate x, v\nx' = v\n", OUTPUT_DESCRIPTION },
		{ "hrpinn-observer 1\nstep 1\n", OUTPUT_OBSERVER },
		{ "<?xml version=\"1.0\"?>\n<svg\n", OUTPUT_PICTURE },
		{ "/* " OUTPUT_SOURCE_MARK " */\n", OUTPUT_SOURCE },
		{ "/* mine */\nint main(void)\n", OUTPUT_KINDS },
		{ "Notes, for later\nNothing yet.\n", OUTPUT_KINDS },
	};
	static const char ours[] = "\x20\0\0\0\0\0\0\0{\"__metadata__\":{\"hrpinn_format\"";

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		put_file("old", files[i].text);
		for (enum output_kind kind = 0; kind < OUTPUT_KINDS; kind++)
			assert_int_equal(output_guard("old", kind),
					 kind == files[i].kind ? 0 : -EEXIST);
	}
	assert_int_equal(file_write("old", ours, sizeof(ours)), 0);
	assert_int_equal(output_guard("old", OUTPUT_MODEL), 0);
	assert_int_equal(file_write("old", ours, 24), 0); /* as another program's checkpoint */
	assert_int_equal(output_guard("old", OUTPUT_MODEL), -EEXIST);
	put_file("old", "");
	assert_int_equal(output_guard("old", OUTPUT_MODEL), 0);
}

TEST(only_whole_finite_numbers_parse)
{
	static const char *const wrong[] = { "", " ", "1x", "1 2", "1,5", "nan", "inf", "1e999" };
	double value;

	assert_true(parse_number(" -2.5e1 ", &value));
	assert_true(value == -25);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_false(parse_number(wrong[i], &value));
}

TEST(portable_functions_match_libm)
{
	for (double x = -700; x < 700; x += fmax(fabs(x) / 300, 1e-4)) {
		assert_true(fabs(portable_exp(x) / exp(x) - 1) < 4 * DBL_EPSILON);
		assert_true(fabs(portable_tanh(x) / tanh(x) - 1) < 8 * DBL_EPSILON);
	}
	assert_true(portable_exp(-INFINITY) == 0 && portable_exp(709.9) == INFINITY);
	assert_true(portable_tanh(-INFINITY) == -1);
	assert_true(isnan(portable_exp(NAN)) && isnan(portable_tanh(NAN)));
}

TEST(random_numbers)
{
	struct rng zero = { 0 }, rng = rng_seed(1, 2), same = rng, other = rng_seed(2, 1);
	double sum = 0, squares = 0;
	int orders[9] = {};

	assert_int_equal(rng_next(&zero), 0xe220a8397b1dcdaf); /* SplitMix64's first output */
	assert_int_equal(rng_next(&rng), rng_next(&same));
	assert_int_not_equal(rng_next(&rng), rng_next(&other));
	for (int i = 0; i < 60000; i++) {
		double normal = rng_normal(&rng), uniform = rng_uniform(&rng, 2, 3);
		size_t items[] = { 0, 1, 2 };

		assert_true(uniform >= 2 && uniform < 3);
		sum += normal;
		squares += normal * normal;
		rng_shuffle(&rng, items, 3);
		orders[3 * items[0] + items[1]]++;
	}
	assert_float_equal(sum / 60000, 0, 0.02);
	assert_float_equal(squares / 60000, 1, 0.03);
	for (int i = 0; i < 9; i++)
		assert_in_range(orders[i], i % 4 ? 9600 : 0, i % 4 ? 10400 : 0);
}

TEST(quantiles)
{
	double values[] = { 4, NAN, 1, INFINITY, 3, 2 };

	sort_doubles(values, ARRAY_SIZE(values));
	assert_true(values[0] == 1 && isinf(values[4]) && isnan(values[5]));
	assert_true(sorted_quantile(values, 4, 0.25) == 1.75);
	assert_true(sorted_quantile(values, 4, 1) == 4);
	assert_true(sorted_quantile(values, 5, 0.75) == 4);
	assert_true(median((double[]){ 9, 1, 5, 2 }, 4) == 3.5);
	assert_true(isnan(median(values, 0)));
}

TEST(names_and_plain_text)
{
	static const char *const names[] = { "mass", "damping", "Theta", "theta1", NULL };
	char *text __autofree = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	assert_string_equal(nearest_name("dmaping", names, 4), "damping");
	assert_string_equal(nearest_name("theta", names, 4), "Theta");
	assert_null(nearest_name("mass", names, 0));
	assert_int_equal(name_index("Theta", names), 2);
	assert_int_equal(name_index("theta", names), -1);
	print_plain(stream, "a\033[2J\n\x7f\xc2\x9b\u00b5");
	fclose(stream);
	assert_string_equal(text, "a\\x1b[2J\\x0a\\x7f\\u009b\u00b5");
}

TEST(arrays_grow)
{
	size_t *array __autofree = NULL, count = 0;

	for (size_t i = 0; i < 1000; i++)
		*APPEND(array, count) = i * i;
	assert_int_equal(count, 1000);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(array[i], i * i);
}

TEST(reading_stops_at_the_limit)
{
	size_t size;

	put_file("five", "12345");
	free(file_read("five", 5, &size));
	assert_int_equal(size, 5);
	assert_null(file_read("five", 4, NULL));
	expect_error("five: the file is larger than the limit of 4 bytes");
	assert_null(file_read("/dev/zero", 100000, NULL));
	assert_int_equal(errno, EFBIG);
	assert_null(file_read("absent", 5, NULL));
	expect_error("absent: No such file");
}

TEST(writing_keeps_links_and_modes)
{
	struct stat status;

	put_file("model", "old");
	assert_int_equal(chmod("model", 0600) || symlink("model", "link"), 0);
	assert_int_equal(file_write("link", "new", 3), 0);
	expect_file("model", "new");
	assert_true(!lstat("link", &status) && S_ISLNK(status.st_mode));
	assert_true(!stat("model", &status) && (status.st_mode & 0777) == 0600);
}

TEST(a_full_disk_leaves_the_old_file)
{
	struct rlimit before;
	glob_t files;
	int ret;

	put_file("model", "old");
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &before);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 4, before.rlim_max });
	ret = file_write("model", "much longer", 11);
	setrlimit(RLIMIT_FSIZE, &before);
	assert_int_equal(ret, -EFBIG);
	expect_file("model", "old");
	assert_int_equal(glob("*", 0, NULL, &files), 0);
	assert_int_equal(files.gl_pathc, 1);
	globfree(&files);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(floats_are_spelled_briefly),
		cmocka_unit_test(floats_read_back_exactly),
		cmocka_unit_test(doubles_read_back_from_the_fewest_digits),
		cmocka_unit_test(an_entry_turns_a_lack_of_memory_into_an_error),
		scratch_test(an_input_is_spared_under_any_name),
		scratch_test(a_file_is_replaced_only_by_its_own_kind),
		cmocka_unit_test(only_whole_finite_numbers_parse),
		cmocka_unit_test(portable_functions_match_libm),
		cmocka_unit_test(random_numbers),
		cmocka_unit_test(quantiles),
		cmocka_unit_test(names_and_plain_text),
		cmocka_unit_test(arrays_grow),
		scratch_test(reading_stops_at_the_limit),
		scratch_test(writing_keeps_links_and_modes),
		scratch_test(a_full_disk_leaves_the_old_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
