// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>
#include <unistd.h>

#include "support/plot/plot.h"
#include "tests/unit/support/scratch.h"

static const double ramp[] = { 1, 2, 3, 4 };

static char *draw(struct plot *plot, const char *path, size_t *size)
{
	if (plot_write(plot, path))
		fail_msg("%s", hrpinn_error());
	plot_free(plot);
	return file_read(path, 1 << 24, size);
}

static int occurrences(const char *text, const char *part)
{
	int count = 0;

	while ((text = strstr(text, part))) {
		text++;
		count++;
	}
	return count;
}

TEST(every_format_and_every_kind_of_drawing)
{
	static const char *const files[][2] = { { "a.png", "\x89PNG" },
						{ "a.SVG", "<?xml" },
						{ "a.pdf", "%PDF" } };

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		struct plot *plot = plot_create("All", 2);
		char *picture __autofree = NULL;

		plot_panel(plot, &(struct plot_panel){ .y.log = true });
		plot_span(plot, "span", 0.5, 1);
		for (int style = PLOT_LINE; style <= PLOT_LINE_POINTS; style++)
			plot_series(plot, style, "series", NULL, (double[]){ 1, NAN, -1, 2, 3 }, 5);
		plot_panel(plot, &(struct plot_panel){});
		plot_heat_map(plot, ramp, 2, 2, 0, 1, 0, 1);
		plot_panel(plot, &(struct plot_panel){ .title = "Nothing to show" });
		plot_series(plot, PLOT_LINE, NULL, NULL, (double[]){ NAN }, 1);
		picture = draw(plot, files[i][0], NULL);
		assert_memory_equal(picture, files[i][1], strlen(files[i][1]));
	}
}

/* Each of these means something to gnuplot, in a string or in its markup. */
TEST(names_stay_text)
{
	static const char *const names[] = { "a`echo b`c", "a\".\"b", "a'.'b",	 "@a $1 #b",
					     "x_1^2 {/b}", "a\\nb\\", "50%s %d", "\u00b5s;(1)" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct plot *plot = plot_create(names[i], 1);
		char *picture __autofree = NULL, *shown __autofree = NULL;

		plot_panel(plot, &(struct plot_panel){ names[i], .x.label = names[i],
						       .y.label = names[i] });
		plot_ticks(plot, &names[i], 1);
		plot_series(plot, PLOT_POINTS, names[i], NULL, ramp, 1);
		plot_span(plot, names[i], 0, 0.2);
		picture = draw(plot, "a.svg", NULL);
		shown = xasprintf("<text>%s</text>", names[i]);
		if (occurrences(picture, shown) != 7)
			fail_msg("%s stands %d times", names[i], occurrences(picture, shown));
	}
}

TEST(control_characters_and_markup_are_harmless)
{
	struct plot *plot = plot_create("a\nb\033\xff<i>&", 1);
	char *picture __autofree = NULL;

	plot_series(plot, PLOT_LINE, NULL, NULL, ramp, 4);
	picture = draw(plot, "a.svg", NULL);
	assert_non_null(strstr(picture, "<text>a?b??&lt;i>&amp;</text>"));
}

TEST(a_long_line_keeps_its_spike)
{
	double *y __autofree = NEW(double, 1000000);
	struct plot *plot = plot_create(NULL, 1);
	char *picture __autofree = NULL;
	size_t size;

	y[654321] = 77;
	plot_series(plot, PLOT_LINE, NULL, NULL, y, 1000000);
	picture = draw(plot, "a.svg", &size);
	assert_non_null(strstr(picture, "<text>70</text>"));
	assert_true(size < 300000);
}

TEST(failures_name_the_cure_and_keep_the_old_picture)
{
	char *path __autofree = xstrdup(getenv("PATH"));
	struct plot *plot = plot_create(NULL, 1);
	int ret;

	assert_int_equal(plot_check("a.png"), 0);
	assert_int_equal(plot_check("a.jpg"), -EINVAL);
	expect_error(".png, .svg or .pdf");
	put_file("a.png", "old");
	plot_series(plot, PLOT_LINE, NULL, NULL, ramp, 4);
	setenv("PATH", ".", 1);
	ret = plot_write(plot, "a.png");
	setenv("PATH", path, 1);
	assert_int_equal(ret, -ENOENT);
	expect_error("install the package gnuplot-nox");
	expect_file("a.png", "old");
	plot_free(plot);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(every_format_and_every_kind_of_drawing),
		scratch_test(names_stay_text),
		scratch_test(control_characters_and_markup_are_harmless),
		scratch_test(a_long_line_keeps_its_spike),
		scratch_test(failures_name_the_cure_and_keep_the_old_picture),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
