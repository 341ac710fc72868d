# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash disable=SC2034
# The guests, and how to compile for them. Source it.

# shellcheck source=scripts/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

GUESTS=(stock vector debug 6.1 newest x86-rt arm64)
# Modules that call into hrpinn.ko.
DRIVERS=(userspace/examples/driver tests/driver)
# Debian 13 configured its kernels for a newer compiler and pahole than Debian 12 has.
OLDER_TOOLS=(CONFIG_CC_HAS_MIN_FUNCTION_ALIGNMENT= PAHOLE_FLAGS=--btf_gen_floats MODULE_PAHOLE_FLAGS=)

# Sets what describes a guest: the FLAVOUR of a Debian kernel, or the SOURCE package, the SUITE
# that has it and the CONFIG to build it with.
select_guest() {
	GUEST=$1 DEBIAN_ARCH=riscv64 FLAVOUR='' SOURCE='' SUITE=bookworm CONFIG=''
	RISCV_CPU=sifive-u54
	case $GUEST in
	stock) FLAVOUR=riscv64 ;;
	vector) GUEST=stock FLAVOUR=riscv64 RISCV_CPU=rv64,v=true,vext_spec=v1.0,vlen=128 ;;
	debug) SOURCE=linux-source-6.12 CONFIG=debug ;;
	6.1) SOURCE=linux-source-6.1 CONFIG=old ;;
	newest) SOURCE=linux-source SUITE=trixie-backports CONFIG=new ;;
	x86-rt) DEBIAN_ARCH=amd64 FLAVOUR=rt-amd64 ;;
	arm64) DEBIAN_ARCH=arm64 FLAVOUR=arm64 ;;
	*) usage_error "no guest is called '$GUEST': expected one of ${GUESTS[*]}" ;;
	esac
	TRIPLET=$(triplet "$DEBIAN_ARCH")
	SYSROOT=$CACHE/roots/$DEBIAN_ARCH
	GUEST_DIR=$CACHE/guests/$GUEST
	USER_BUILD=$BUILD/guest/$DEBIAN_ARCH
	MODULE_BUILD=$BUILD/guest/module-$GUEST
	KBUILD_FLAGS=("ARCH=$(sed 's/riscv64/riscv/; s/amd64/x86/' <<<"$DEBIAN_ARCH")"
		"CROSS_COMPILE=$TRIPLET-" "CC=$TRIPLET-gcc-12")
}

# kbuild DIR [ARGUMENT...]: builds the modules in DIR for the selected guest.
kbuild() {
	local dir=$1

	shift
	make -s -j"$JOBS" -C "$GUEST_DIR/build" M="$dir" "${KBUILD_FLAGS[@]}" \
		"${OLDER_TOOLS[@]}" "$@" modules
}

guest_release() {
	cut -d'"' -f2 "$GUEST_DIR/build/include/generated/utsrelease.h"
}

# cross_make [ARGUMENT...]: runs the project's Makefile against the selected guest's libraries.
cross_make() {
	local cc=$TRIPLET-gcc-12 libs=$SYSROOT/usr/lib/$TRIPLET include=$SYSROOT/usr/include own

	own=$($cc -print-file-name=include)
	env -u CFLAGS make -s -j"$JOBS" -C "$TOP" O="${USER_BUILD#"$TOP"/}" CC="$cc" AR="$TRIPLET-ar" \
		CPPFLAGS="-nostdinc -isystem $own -isystem $include/$TRIPLET -isystem $include" \
		LDFLAGS="--sysroot=$SYSROOT -B$libs -L$libs -Wl,-rpath-link,$libs" "$@"
}

module_sources() {
	(cd "$TOP" && find Kbuild module uapi "${DRIVERS[@]}" -type f ! -name '*.mod.c' \
		\( -name '*.[chS]' -o -name Kbuild -o -name '*.mk' \) | sort)
}

# build_modules [ARGUMENT...]: kbuild writes beside its sources, so it gets a tree of links to them.
build_modules() {
	local file driver

	mkdir -p "$MODULE_BUILD"
	find "$MODULE_BUILD" -type l -delete
	for file in $(module_sources); do
		mkdir -p "$MODULE_BUILD/$(dirname "$file")"
		ln -s "$TOP/$file" "$MODULE_BUILD/$file"
	done
	kbuild "$MODULE_BUILD" KCFLAGS=-Werror "$@" || return
	for driver in "${DRIVERS[@]}"; do
		kbuild "$MODULE_BUILD/$driver" KCFLAGS=-Werror \
			KBUILD_EXTRA_SYMBOLS="$MODULE_BUILD/Module.symvers" "$@" || return
	done
}
