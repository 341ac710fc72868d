# SPDX-License-Identifier: GPL-2.0 OR MIT
"""hrpinnctl energy integrate: real logs, the formats of other meters, and damaged ones."""

import json
import resource

import pytest

REFERENCES = [
    ("fnirsi_logger_rpi5.txt", "", 0.111, 0.338810),
    ("fnirsi_logger_noload.txt", "", 0.049, 0),
    ("tc66_semicolon.csv", "", 39.8, 307.876192),
    ("tc66c_isotime.csv", "", 17.024878, 83.350828),
    ("tc66c_isotime.csv", "--current current", 17.024878, 83.462605),
    ("tc66c_isotime.csv", "--energy Joules", 17.024878, 90),
    ("smartpower3_odroid.csv", "", 11.592392, 38.760928),
    ("smartpower3_odroid.csv", "--time sm_mstime --from 100", 11.551, 38.621391),
    ("smartpower3_odroid.csv", "--time sm_mstime --max-gap 200", 177.899, 607.440213),
    ("monsoon_hvpm.csv", "--time-unit us", 0.076135, 0.025450),
    ("monsoon_hvpm.csv", "--period 200us", 0.0796, 0.026057),
    ("ina3221_jetson.csv", "", 199.92, 983.635663),
    ("rpi5_pmic.csv", "--power-unit W", 14.836958, 60.959995),
    ("ina219_notime.csv", "--period 1 --power 5", 60, 23.183395),
    ("ina219_notime.csv", "--period 1 --voltage 3 --current 4 --current-unit mA", 60, 22.761281),
]


def expect(result, duration, energy, tolerance=1e-6):
    report = json.loads(result.stdout)
    found = report["duration_s"], report["mean_w"], report["energy_j"]
    assert found == pytest.approx((duration, energy / duration, energy), rel=tolerance)
    return report


@pytest.fixture
def integrate(ctl, tmp_path):
    def run(text, options="", status=0, name="log.csv"):
        (tmp_path / name).write_text(text)
        words = ["energy", "integrate", name, "--json", *options.split()]
        return ctl(*words, status=status, cwd=tmp_path)

    return run


@pytest.mark.parametrize(("name", "options", "duration", "energy"), REFERENCES)
def test_reference_figures(ctl, corpus, name, options, duration, energy):
    result = ctl("energy", "integrate", corpus / "meters" / name, "--json", *options.split())
    expect(result, duration, energy, 1e-4)


@pytest.mark.parametrize(
    ("name", "cure"),
    [
        ("monsoon_hvpm.csv", "--time-unit us"),
        ("rpi5_pmic.csv", "--power-unit W"),
        ("ina219_notime.csv", "--period"),
    ],
)
def test_real_logs_that_need_an_option(ctl, corpus, name, cure):
    assert cure in ctl("energy", "integrate", corpus / "meters" / name, status=1).stderr


def rows(header, row):
    """Two seconds at 5 V, with 2, 3 and 4 W, which make 6 J."""
    lines = [
        row.format(
            t=t,
            ms=1000 * t,
            w=w,
            mw=1000 * w,
            a=w / 5,
            ma=200 * w,
            ua=200000 * w,
            j=j,
            wh=j / 3600,
            uwh=j / 0.0036,
        )
        for t, w, j in ((0, 2, 0), (1, 3, 2.5), (2, 4, 6))
    ]
    return "\n".join([header, *lines, ""])


FORMATS = {
    "ppk2": ("Timestamp(ms),Current(uA),D0-D7,D0,D1", "{ms},{ua},0X-10000,-,X", "--volts 5"),
    "joulescope": ("#time,current,voltage,power,charge,energy", "{t},{a},5,{w},0,{j}", ""),
    "joulescope utc": ("#time,current,voltage,power", "20240131T23595{t}.250000Z,{a},5,{w}", ""),
    "joulescope without time": ("#current,voltage,power", "{a},5,{w}", "--period 1"),
    "joulescope logger": (
        "#= header=time,current,voltage,current_min,current_max\n#= units=s,A,V,A,A\n#& start",
        "{t},{a},5,0.1,0.9",
        "",
    ),
    "rd-usb": (
        "Time,Voltage (V),Current (A),Power (W),Temperature (°C),Data+ (V),Mode,"
        "Accumulated current (mAh),Accumulated power (mWh),Accumulated time (seconds),Unix time",
        "2024-01-31 12:00:00,5.0,{a},{w},30,0.6,DCP1.5A,7,35,0,170670240{t}.25",
        "",
    ),
    "smartpower stream": (
        "",
        "{ms:010},15327,0325,04981,0,00000,0000,00000,0,00,05000,{ma:04},{mw:05},1,00,d4,1e\r",
        "",
    ),
    "power-z": (
        "\ufeffElapsedTime,Unix,VBUS,IBUS,DP,DM,CC1,CC2,TEMP,CHARGE,ENERGY,PWR\r",
        "0:00:0{t}.500,1706702400,5,{a},0.6,0.6,1.6,0,30,0,0,{w}\r",
        "",
    ),
    "otii": (
        '"Wall-clock time (UTC)","Arc Main Current (A)","Arc Main Voltage (V)",'
        '"Arc Main Energy (J)"',
        "2024-01-31T12:00:0{t}.100Z,{a},5,{j}",
        "",
    ),
    "monsoon": (
        "Time(ms),Main(mA),USB(mA),Main Voltage(V),USB Voltage(V),",
        "{ms},{ma},1,5,4,",
        "",
    ),
    "ina226": ("millis,shuntVoltage_mV,busVoltage_V,current_mA", "{ms},4.1,5,{ma}", ""),
    "symbols": ("t [s];U [V];I [µA]", "{t};5;{ua}", ""),
    "row of units": ("time,power\nms,mW", "{ms},{mw}", ""),
    "units in the cells": ("time,reading", "{ms} ms,{mw}mW", ""),
    "watt hours": ("Time (s),Watt-hr", "{t},{wh}", ""),
    "amp hours": ("Time (s),Volts,Amp-hr", "{t},1,{wh}", ""),
    "milliamp hours": ("Time (s),Volts,milliAmp hours", "{t},0.001,{uwh}", ""),
    "no power": ("time,power_mode,powerFactor,PowerGood,powerlevel,V,A", "{t},2,1,1,7,5,{a}", ""),
    "microseconds": ("TimeUS,power_avg", "{t}000000,{w}", ""),
    "upper case": ("TIME_MS,POWER_MW", "{ms},{mw}", ""),
    "unix nanoseconds": ("timestamp,watts", "170670240{t}000000000,{w}", ""),
    "a dead channel": ("time,ch1 power,ch2 power", "{t},0,{w}", ""),
    "a channel's letter": ("time,Channel A power", "{t},{w}", ""),
    "joules": ("time,energy_j", "{t},{j}", ""),
    "charge": ("time,voltage,capacity_As", "{t},1,{j}", ""),
    "charge alone": ("time,Q (mAh)", "{t},{j}", f"--volts {1 / 3.6}"),
    "no header": ("", "{mw} {ms}", "--power 1 --power-unit mW --time 2 --time-unit ms"),
    "tenfold": ("t,V,I", "{t},50,{w}", "--voltage-unit 0.1V --current-unit 0.2A"),
    "backwards": ("t,power", "{t},-{w}", "--power-unit=-1W"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_formats(integrate, name):
    header, row, options = FORMATS[name]
    expect(integrate(rows(header, row), options), 2, 6)


def test_otii_names_the_quantity_in_the_file_name(integrate):
    text = rows('"Timestamp","Value"', "{t},{a}")
    expect(integrate(text, "--volts 5", name="Main current - Arc.csv"), 2, 6)
    expect(integrate(rows("Timestamp,Value", "{t},{w}"), name="Main power - Arc.csv"), 2, 6)


@pytest.mark.parametrize(
    "stamps",
    [
        "2024-02-29T23:59:59.5|2024-03-01T00:00:00.5",
        "2024-03-31T01:59:59+01:00|2024-03-31T03:00:00+02:00",
        "2024/01/31 23:59:59,25|2024/02/01 00:00:00,25",
        "31.12.2023 23:59:59|01.01.2024 00:00:00",
        "01/02/2024 23:59:59|02/02/2024 00:00:00",
        "01/02/2024 11:59:59 PM|01/03/2024 12:00:00 AM",
        "12/02/24 23:59:59|13/02/24 00:00:00",
        "31 Jan 2024 11:59:59 am|31 Jan 2024 12:00:00 pm",
        "Jan 31, 2024 23:59:59 UTC|Feb 1, 2024 00:00:00 UTC",
        "23:59:59.5|00:00:00.5",
        "25:59:59|26:00:00",
        "09:59.5|10:00.5",
    ],
)
def test_a_second_in_many_spellings(integrate, stamps):
    first, second = stamps.split("|")
    expect(integrate(f"when;power\n{first};2\n{second};4\n"), 1, 3)


DAMAGE = {
    "gaps": ("0,3\n1,3\n2,3\n160,3\n161,3\n", 3),
    "clock_restarts": ("0,3\n0.1,3\n0.2,3\n0.3,3\n0,3\n0.1,3\n", 0.4),
    "backward_steps": ("0,3\n0.01,3\n0.02,3\n0.005,3\n0.03,3\n", 0.03),
    "repeated_stamps": ("0,3\n1,3\n1,3\n2,3\n", 2),
    "missing_samples": ("0,3\n1,nan\n2,3\n", 2),
    "impossible_samples": ("0,31960\n1,3\n2,3\n3,3\n", 2),
    "cut_rows": ("0,3\n1,3\n2", 1),
}


@pytest.mark.parametrize("flaw", DAMAGE)
def test_flaws_are_handled_and_named(integrate, flaw):
    text, duration = DAMAGE[flaw]
    result = integrate("time,power\n" + text)
    assert expect(result, duration, 3 * duration)[flaw] == 1
    assert flaw == "repeated_stamps" or "log.csv: line " in result.stderr


def test_rows_that_share_a_stamp_all_count(integrate):
    tenths = [(k // 10, 10 if 3 <= k % 10 < 7 else 2) for k in range(600)]
    expect(integrate("time,power\n" + "".join(f"{t},{w}\n" for t, w in tenths)), 59, 59 * 5.2)
    expect(integrate("time (s),power\n0,2\n1,2\n1,10\n4,10\n"), 4, 32)


def test_a_slower_rate_is_no_gap(integrate):
    times = [*range(0, 300, 30), *range(300, 400), 429, 459, *range(460, 470), 2000, 2001]
    report = expect(integrate("time_s,power\n" + "".join(f"{t},2\n" for t in times)), 470, 940)
    assert report["gaps"] == 1


def test_a_summary_below_the_rows(integrate):
    expect(integrate(rows("t,power", "{t},{w}") + "\nSummary\nMean power,3,W\n"), 2, 6)


def test_many_ticks_may_be_milliseconds(integrate):
    text = "time,power\n" + "".join(f"{t},2\n" for t in range(1001))
    assert "--time-unit ms" in integrate(text, status=1).stderr
    expect(integrate(text, "--time-unit ms"), 1, 2)


def test_a_counter_that_starts_again(integrate):
    report = expect(integrate("time,energy (J)\n0,50\n1,53\n2,1\n3,4\n60,175\n"), 59, 177)
    assert report["counter_resets"] == 1


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        ("time,power", "{t},{mw}", "--power-unit mW"),
        ("time,power (mW)", "{t},{w}", "--power-unit W"),
        ("time,volts,current (A)", "{t},5,{ma}", "--current-unit mA"),
        ("time,voltage,current", "{t},5000,{a}", "--voltage-unit mV"),
        ("time,voltage (V),current (A)", "{t},51.2,6.1", "--voltage-unit 0.1V"),
        ("time,power", "{ms},{w}", "--time-unit ms"),
        ("time,power", "{j},{w}", "--time-unit ms"),
        ("time,voltage,current", "{t},5,1{t}", "--current-unit mA"),
        ("time,power_mode", "{t},{w}", "no heading for power"),
        ("time (s),power", "170670240{t}000,{w}", "--time-unit ms"),
        ("Time(ms),power", "0.000{t},{w}", "--time-unit s"),
        ("time,power", "45322.5000{t},{w}", "--time-unit days"),
        ("time,power (dBm)", "{t},{w}", "--power-unit"),
        ("time,energy", "{t},{j}", "--energy-unit"),
        ("time,current (mA)", "{t},{ma}", "--volts"),
        ("time,cpu power,gpu power", "{t},{w},{w}", '"cpu power" and "gpu power"'),
        ("time,temperature (C)", "{t},{w}", "no heading for power"),
        ("", "{t}.5,5.1,{w}", "no header"),
        ("power", "{w}", "--period"),
        ("time,power", "-{t},{w}", "oldest row first"),
        ("time,power", "7,{w}", "does not advance"),
        ("time,energy (J)", "{t},-{j}", "running total"),
        ("time,power", "{t},{w}x", 'line 2, column "power": found "2x"'),
        ("time,voltage,current", "{t},5,0,{w}", "found 4 fields; expected 3"),
    ],
)
def test_doubt_is_an_error_with_its_cure(integrate, header, row, message):
    result = integrate(rows(header, row), status=1)
    assert message in result.stderr
    assert not result.stdout


@pytest.mark.parametrize(
    "options", ["--power-unit mA", "--power 2 --current 2", "--time 1 --period 1"]
)
def test_options_that_do_not_fit(integrate, options):
    assert options.split()[0] in integrate(rows("t,power", "{t},{w}"), options, status=2).stderr


def test_a_long_log_on_a_pipe_needs_little_memory(ctl):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (12 << 20, 12 << 20))

    text = "power_mW\n" + "3000\n5000\n" * 5000000
    words = ["energy", "integrate", "-", "--period", "1ms", "--json"]
    report = expect(ctl(*words, input=text, preexec_fn=limit), 9999.999, 4 * 9999.999)
    assert report["samples"] == 10**7
