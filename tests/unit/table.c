// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "support/table/cell.h"
#include "support/table/rows.h"
#include "support/table/table.h"
#include "support/table/timebase.h"
#include "support/table/writer.h"
#include "tests/unit/support/scratch.h"

static struct table *read_text(const char *text)
{
	return table_read(rows_open_stream(fmemopen((void *)text, strlen(text), "r"), "in.csv"));
}

static void expect_values(const char *text, bool named)
{
	static const double expected[2][3] = { { 0, 0.5, 1 }, { 1.25, -2.5, 1234.5 } };
	struct table *table = read_text(text);

	if (!table)
		fail_msg("%s\n%s", text, hrpinn_error());
	assert_int_equal(table_rows(table), 3);
	assert_int_equal(!!table_name(table, 0), named);
	for (int i = 0; i < 2; i++) {
		int column = named ? table_find(table, i ? "x" : "t") : i;
		const double *values = column < 0 ? NULL : table_values(table, column, 0, 3);

		if (!values)
			fail_msg("%s\n%s", text, hrpinn_error());
		assert_memory_equal(values, expected[i], sizeof(expected[i]));
	}
	table_free(table);
}

TEST(files_as_people_save_them)
{
	static const char *const texts[] = {
		"t,x\n0,1.25\n0.5,-2.5\n1,1234.5\n",
		"\ufefft,x\r\n0,1.25\r\n0.5,-2.5\r\n1,1234.5",
		"t,x\r0,1.25\r0.5,-2.5\r1,1234.5\r",
		"t;x\n0;1,25\n0,5;-2,5\n1;1234,5\n",
		"t;x\n0;1,25\n0,5;\u22122,5\n1;1.234,5\n",
		"t;x\n0;1,25\n0,5;-2,5\n1;1\u00a0234,5\n",
		"t,x\n0,1.25\n0.5,-2.5\n1,\"1,234.5\"\n",
		"t,x\n0,\"1,25\"\n\"0,5\",\"-2,5\"\n1,\"1234,5\"\n",
		"t\tx\n0\t1,25\n0,5\t-2,5\n1\t1,2345E3\n",
		"  t     x\n  0  1.25\n0.5 \t-2.5\x20\n  1 1234.5\n",
		"\"t\" \"x\"\n0 1,25\n0,5 -2,5\n1 1234,5\n",
		"\"T\", \"X\" ,\n0, 1.25,\n\n \x20\n0.5, -2.5,\n1, +1234.5\n,,\n",
		"Run 5, motor on the bench\n\nt,x\n0,1.25\n0.5,-2.5\n1,1234.5\n",
		"\"Bench\" run\nRate,100\nDate,2024-01-31\nt,x\n0,1.25\n0.5,-2.5\n1,1234.5\n",
		"Title;\n;\nt;x\n0;1.25\n0.5;-2.5\n1;1234.5\n",
		"sep=;\nt;x\n0;1.25\n0.5;-2.5\n1;1234.5\n",
		"t,x\ns,m/s\n0,1.25\n0.5,-2.5\n1,1234.5\n",
		"t,x\n[s],\n0,1.25\n0.5,-2.5\n1,1234.5\n",
		"# made by numpy\n# t x\n0 1.25\n0.5 -2.5\n# pause\n1 1234.5\n",
		"t,x\n0,1.25\n\nt,x\n0.5,-2.5\n1,1234.5\n",
		"note,x,t\n\"a, \"\"b\"\"\n c\",1.25,0\n5\" pipe,-2.5,0.5\n,1234.5,1\n",
		",t,x\n0,0,1.25\n1,0.5,-2.5\n2,1,1234.5\n",
		"t,x,Ts,\n0,1.25,4,\n0.5,-2.5,,\n1,1234.5,,\n",
		"t,x,Start,Increment,\ns,Volt,0,0.5\n0,1.25,\n0.5,-2.5,\n1,1234.5,\n",
		"Logger\t\nVersion\t2\nEnd\t\n\t\nSamples\t3\t3\nt\tx\tComment\n0\t1.25\n0.5\t-2.5\tok\n1\t1234.5\n",
		"Samples\t3\t3\nGain\t1\t1\nX\tt\tx\n\t0\t1,25\n\t0,5\t-2,5\n\t1\t1234,5\n",
		"Rate,Gain\n100,2\n\nt,x\n0,1.25\n0.5,-2.5\n1,1234.5\n",
		"t,x\nsize,3\ngain,1\n0,1.25\n0.5,-2.5\n1,1234.5\n",
		"Model,7\nn,t,x\nRN,s,mm\n,,Avg\n1,0,1.25\n2,0.5,-2.5\n3,1,1234.5\n",
		"t,x\n0,1.25\n0.5,-2.5\n1,1234.5\nAverage:,411\n",
		"#,t,x\n1,0,1.25\n2,0.5,-2.5\n3,1,1234.5\n",
		"t,x\n0,1.25\n0.5,-2.5\n1,1234.5\n\nSummary\nMean,411,V\n",
		"t,x\n0,1.25\n0.5,-2.5\n1,1234.5\nleast,most\n-2.5,1234.5\n,End\n",
		"t,x\n0 s,1250 mV\n500ms,-2.5V\n1 s,1.2345e3 V\n",
		"t;x\n0;1,25 \u00b0C\n0,5;-2,5 \u00b0C\n1;1234,5 \u00b0C\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		expect_values(texts[i], true);
	expect_values("0,1.25\n0.5,-2.5\n1,1234.5\n", false);
	expect_values("A title\n0;1,25\n0,5;-2,5\n1;1234,5\n", false);
}

static void expect_refusal(const char *text, const char *message)
{
	struct table *table = read_text(text);
	bool refused = !table;

	for (int i = 0; !refused && i < table_columns(table); i++)
		refused = !table_values(table, i, 0, table_rows(table));
	if (!refused || !strstr(hrpinn_error(), message))
		fail_msg("%.80s\n%s", text, refused ? hrpinn_error() : "was accepted");
	table_free(table);
}

TEST(doubt_is_refused_with_its_place)
{
	static const char *const cases[][2] = {
		{ "t,x\n0,1\n0,5,2,5\n", "line 3: found 4 fields; expected 2" },
		{ "t,x\n0,5,1,5\n1,5,2,5\n", "line 2: found 4 fields; expected 2" },
		{ "t,x\n\n0,5,1,5\n1,5,2,5\n", "line 3: found 4 fields; expected 2" },
		{ "t,x\n0,1\n1\n2,3\n", "line 3: found 1 fields" },
		{ "t,x,y\n0,1\n1,2\n", "line 2: found 2 fields; expected 3" },
		{ "x\n0,5\n1,25\n", "decimal comma" },
		{ "t;x\n1;1,234\n2;2,345\n", "line 2, column \"x\": \"1,234\" is ambiguous" },
		{ "t;x\n0,5;1.234\n1,5;2\n", "\"1.234\" is ambiguous" },
		{ "t,x\n0.5,\"1,234\"\n1.5,2.5\n", "\"1,234\" is ambiguous" },
		{ "t,x\nn/a,n/a\n1,2\n", "line 2, column \"t\": found \"n/a\"" },
		{ "t,x\nabout 1,2\n1,2\n", "line 2, column \"t\": found \"about 1\"" },
		{ "t,x\n0,1\n#DIV/0!,2\n", "line 3" },
		{ "t,x\n0,1\n#####,2\n", "line 3" },
		{ "x,1\n1,2\n3,4\n", "line 1, column 1: found \"x\"" },
		{ "t,x\n0,1\n1,\n", "line 3, column \"x\": found an empty field" },
		{ "t,x\n0,1\n1,1e999\n", "finite" },
		{ "t,x\n0,1\n1,0x10\n", "\"0x10\"" },
		{ "t,x\n0,1\n1,1.2.3\n", "\"1.2.3\"" },
		{ "t,x\n0,1\n1,\"2\n3,4\n", "line 3: found a quote" },
		{ "t,x\n\"a\nb\",1\n1,2,3\n", "line 4" },
		{ "t,x\n0,1\n(0.5),2\n", "line 3, column \"t\": found \"(0.5)\"" },
		{ "x\n0\n1\nOVLD\n", "line 4" },
		{ "t,x\n0,1\nPaused\n1,2\n", "line 3: found 1 fields" },
		{ "t,x\n0,1 V\n1,2 A\n2,3 V\n", "found \"2 A\"; expected a finite number in V" },
		{ "t,x\n0,900m\n1,1.2\n2,800m\n", "found \"1.2\"" },
		{ "t,x\n10:00:00,1\n10:00:01,2\n", "not a date" },
		{ "t,x\n", "no rows" },
		{ "\n\n", "empty" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_refusal(cases[i][0], cases[i][1]);
}

TEST(limits)
{
	size_t size = 2 * TABLE_MAX_ROW_SIZE;
	char *text __autofree = NEW(char, size + 1);

	memset(text, '1', size);
	expect_refusal(text, "limit");
	memcpy(text, "t,x\n0,1\n\"", 9);
	expect_refusal(text, "line 3: found a row or an open quote");
	for (int i = 0; i <= TABLE_MAX_COLUMNS; i++)
		strcpy(text + 2 * i, "1,");
	expect_refusal(text, "more than 4096 columns");
}

TEST(names)
{
	struct table *table = read_text("v,V,Speed,a,a\n1,2,3,4,5\n");

	assert_int_equal(table_find(table, "V"), 1);
	assert_int_equal(table_find(table, "speed"), 2);
	assert_int_equal(table_find(table, "a"), -EINVAL);
	assert_int_equal(table_find(table, "b"), -ENOENT);
	assert_non_null(strstr(hrpinn_error(), "\"Speed\""));
	table_free(table);
}

/* Rows of every kind fall across the edge of the buffer as the padding shifts them. */
TEST(long_files_keep_every_row_and_line)
{
	enum {
		ROWS = 90000
	};
	char *text __autofree = NEW(char, 40 * ROWS);

	for (int padding = 0; padding < 18; padding++) {
		char *p = text + sprintf(text, "i,note%*s\r\n", padding, "");
		struct table *table;
		const double *values;

		for (int i = 0; i < ROWS; i++)
			p += sprintf(p, i % 2 ? "%d,\"a\r\nb\"\r\n" : "%d,c\r\n", i);
		table = read_text(text);
		assert_non_null(table);
		assert_int_equal(table_rows(table), ROWS);
		assert_int_equal(table_line(table, ROWS - 2), ROWS / 2 * 3 - 1);
		values = table_values(table, 0, 0, ROWS);
		assert_non_null(values);
		assert_true(values[ROWS - 1] == ROWS - 1);
		table_free(table);
	}
}

TEST(numbers_round_as_strtod_does)
{
	struct rng rng = rng_seed(1, 0);

	for (int i = 0; i < 300000; i++) {
		double number = rng_uniform(&rng, -1, 1) * pow(10, rng_uniform(&rng, -3, 19));
		char text[64];
		int length = sprintf(text, i % 8 ? "%.*f" : "%.*e", i % 21, number);
		double value;

		assert_true(cell_number((struct field){ text, length }, &value));
		if (value != strtod(text, NULL))
			fail_msg("%s read as %.17g", text, value);
	}
}

TEST(written_text_stays_text)
{
	char out[64] = "";
	FILE *stream = fmemopen(out, sizeof(out), "w");
	struct table_writer writer = { .stream = stream };

	table_put_text(&writer, "x");
	table_put_text(&writer, "=1+1");
	table_put_text(&writer, "a,\"b\"\033");
	fclose(stream);
	assert_string_equal(out, "x,'=1+1,\"a,\"\"b\"\" \"");
}

TEST(written_numbers_keep_their_bits)
{
	struct time_axis axis = time_axis_of(-0.3, 0.1);
	struct table_writer writer;

	table_writer_to_file(&writer, "out.csv");
	for (int k = 2; k < 5; k++) {
		table_put_time(&writer, &axis, k);
		table_put_doubles(&writer, (double[]){ 0.1 * k + 0.1, 1e-300 }, 2);
		table_put_floats(&writer, (float[]){ 0.1f }, 1);
		table_put_count(&writer, UINT64_MAX - k);
		table_end_row(&writer);
	}
	assert_int_equal(table_writer_finish(&writer), 0);
	expect_file("out.csv", "-0.1,0.30000000000000004,1e-300,0.1,18446744073709551613\n"
			       "0,0.4,1e-300,0.1,18446744073709551612\n"
			       "0.1,0.5,1e-300,0.1,18446744073709551611\n");
}

/* The first column's values, as text. */
static void expect_lines(struct table_lines lines, const char *name, const char *values)
{
	struct rows *rows = rows_open_lines("in.csv", &lines);
	char found[64] = "";

	if (!rows)
		fail_msg("%s", hrpinn_error());
	assert_string_equal(rows_name(rows, 0) ?: "", name);
	while (rows_next(rows) > 0 && strlen(found) < 32)
		strncat(found, rows_field(rows, 0).text, 8);
	assert_string_equal(found, values);
	rows_close(rows);
}

TEST(the_user_may_name_the_header_and_the_rows)
{
	char *text __autofree = NEW(char, 4000000), *p = text;

	put_file("in.csv", "Two runs\na,b\n1,1\n2,2\n\nc,d,e\n3,3,3\n4,4,4\n5,5,5\n");
	expect_lines((struct table_lines){ .header = 6 }, "c", "345");
	expect_lines((struct table_lines){ .last = 4 }, "a", "12");
	expect_lines((struct table_lines){ .first = 8 }, "c", "45");
	expect_lines((struct table_lines){ TABLE_NO_HEADER, 7, 8 }, "", "34");
	assert_null(rows_open_lines("in.csv", &(struct table_lines){ .header = 5 }));
	put_file("in.csv", "1,2\n7,8\n");
	expect_lines((struct table_lines){ .header = 1 }, "1", "7");
	p += sprintf(p, "n,x\n");
	for (int line = 2; line < 300000; line++)
		p += sprintf(p, "%d,0\n", line);
	sprintf(p, "Sum,0\n");
	put_file("in.csv", text);
	expect_lines((struct table_lines){ .first = 299998 }, "n", "299998299999");
}

static void expect_binding(const char *header, bool leading, int speed, int load)
{
	char *text __autofree = xasprintf("%s\n1,2,3\n", header);
	struct table *table = read_text(text);
	struct binding binding[] = { { .name = "motor_speed" },
				     { .name = "load" },
				     { .name = "T", .optional = true } };
	int ret = (leading ? columns_bind_leading : columns_bind)(table_source(table), binding, 3);

	if (speed < 0 ? !ret : ret || binding[0].column != speed || binding[1].column != load)
		fail_msg("%s: %s", header, ret ? hrpinn_error() : "bound wrongly");
	assert_true(ret || binding[2].column < 0);
	table_free(table);
}

TEST(columns_are_bound_by_one_rule)
{
	expect_binding("t,LOAD,motor_speed", false, 2, 1);
	expect_binding("Load (kg),Motor speed [rad/s],t", false, 1, 0);
	expect_binding("Load,load,MotorSpeed", false, 2, 1);
	expect_binding("load,Motor speed (rpm),z", false, -1, -1);
	expect_binding("load',motor_speed,z", false, -1, -1);
	expect_binding("Load (kg),load [N],motor_speed", false, -1, -1);
	expect_binding("p,q,r", true, 0, 1);
	expect_binding("Motor speed (rpm),Load (g),r", true, 0, 1);
	expect_binding("Load (kg),Motor speed (rad/s),r", true, 1, 0);
	expect_binding("Load (g),rpm,r", true, -1, -1);
	expect_binding("shaft_load,rpm,r", true, -1, -1);
	expect_binding("time,p,q", true, -1, -1);
	expect_binding("p,T,q", true, -1, -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(files_as_people_save_them),
		cmocka_unit_test(doubt_is_refused_with_its_place),
		cmocka_unit_test(limits),
		cmocka_unit_test(names),
		cmocka_unit_test(long_files_keep_every_row_and_line),
		cmocka_unit_test(numbers_round_as_strtod_does),
		cmocka_unit_test(written_text_stays_text),
		scratch_test(written_numbers_keep_their_bits),
		scratch_test(the_user_may_name_the_header_and_the_rows),
		cmocka_unit_test(columns_are_bound_by_one_rule),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
