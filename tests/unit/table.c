// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <math.h>

#include "support/table/cell.h"
#include "support/table/rows.h"
#include "support/table/table.h"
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

	table_write_text(stream, "x");
	table_write_text(stream, "=1+1");
	table_write_text(stream, "a,\"b\"\033");
	fclose(stream);
	assert_string_equal(out, "x'=1+1\"a,\"\"b\"\" \"");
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
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
