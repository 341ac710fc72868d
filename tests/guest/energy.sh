# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=dash
# hrpinnctl energy with the kernel's ina2xx driver, on a chip that i2c-stub stands in for.
# shellcheck source=tests/guest/support/tap.sh
. tests/guest/support/tap.sh

# The driver's default shunt makes a step of the power register 6.25 mW. SMBus swaps its bytes.
IDLE=0xe001 # 3 W
BUSY=0x8002 # 4 W

attach_sensor() {
	local module

	[ -e "$HRPINN_MODULES/ina2xx.ko" ] || skip "this guest has no ina2xx"
	for module in i2c-dev regmap-i2c ina2xx; do
		insmod "$HRPINN_MODULES/$module.ko" || true # it may be built in or loaded
	done
	insmod "$HRPINN_MODULES/i2c-stub.ko" chip_addr=0x40
	trap 'rmmod i2c_stub ina2xx' EXIT
	bus=$(grep -l stub /sys/bus/i2c/devices/i2c-*/name | sed 's/.*i2c-\([0-9]*\).*/\1/')
	echo ina226 0x40 >"/sys/bus/i2c/devices/i2c-$bus/new_device"
	set_power="i2cset -f -y $bus 0x40 3"
	$set_power $IDLE w
}

# between KEY LOW HIGH: the first such number in the report lies there.
between() {
	awk -v key="\"$1\":" -v low="$2" -v high="$3" '$1 == key { value = $2 + 0; exit }
		END { exit !(value > low && value < high) }' "$scratch/report"
}

record_reads_the_ina2xx_driver() {
	attach_sensor
	refuses "assumes a shunt" hrpinnctl energy record -o "$scratch/run" --sensor ina226 --command true
	hrpinnctl energy record -o "$scratch/run" --sensor ina226 --shunt 10m --rate 20 --window 1 \
		--rounds 1 models/pendulum.plant --period 10ms --flat-out \
		--command "$set_power $BUSY w; sleep 1; $set_power $IDLE w"
	grep -q '"sensor":"ina226 power1_input"' "$scratch/run"
	[ "$(grep -o '[0-9],[0-9.]*,1.0\]' "$scratch/run" | cut -d, -f2 | sort -u | xargs)" = "3.0 4.0" ]
	grep -Eq '"window":"flat-out".*"steps":[1-9][0-9]{3,},"busy_ns":[1-9]' "$scratch/run"
	grep -Eq '"window":"loop".*"steps":[1-9].*"period_ns":10000000' "$scratch/run"

	hrpinnctl energy report "$scratch/run" --json >"$scratch/report"
	cat "$scratch/report"
	between idle_w 2.99 3.01
	between j_per_run 0.8 20 # a second at 1 W more, and what a slow guest adds
	grep -q '"j_per_step": null' "$scratch/report"
	grep -q '"emulated": "by QEMU' "$scratch/report"
}

run_tests record_reads_the_ina2xx_driver
