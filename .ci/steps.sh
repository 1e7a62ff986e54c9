# shellcheck shell=bash
# What .ci/run and .ci/release share. A step that fails does not stop the others; `finish` names it.
results=$(mktemp -d)
trap 'rm -rf "$results"' EXIT
touch "$results/summary"

# These keep the emulator busy, where the others mostly wait.
# shellcheck disable=SC2034  # for both scripts
RELEASE_GUEST_TESTS='test_kernel_leaks test_thrashing test_sweep_on_debian'
# shellcheck disable=SC2034
SHORT_ARM64_TESTS='test_native test_counters.py test_heaps.py'

# step TITLE COMMAND...
step() {
	local word=ok TIMEFORMAT='%0R %0U %0S' times wall user system
	printf '\n== %s\n' "$1"
	{ times=$({ time "${@:2}" >&3 2>&3 3>&-; } 2>&1); } 3>&1 || word=FAIL
	read -r wall user system <<<"${times##*$'\n'}"
	printf '%-4s %-58s %4ds %4ds of CPU\n' "$word" "$1" "$wall" "$((user + system))" >>"$results/summary"
}

# start TITLE COMMAND...: a step in the background, whose output waits for `finish`.
start() {
	(
		trap - INT QUIT
		step "$@" >"$results/$BASHPID.log"
	) &
}

finish() {
	wait
	find "$results" -name '*.log' -exec cat {} +
	printf '\n== In all, %ds\n' "$SECONDS"
	cat "$results/summary"
	if grep -q '^FAIL' "$results/summary"; then exit 1; fi
}

stop_if_failed() {
	if grep -q '^FAIL' "$results/summary"; then finish; fi
}

# build_in FOLDER OPTION...: the programs and their tests.
build_in() {
	mkdir -p "$1" && (cd "$1" && ../configure --quiet --enable-bpf "${@:2}") &&
		make -s -C "$1" -j"$(nproc)" all >/dev/null && make -s -C "$1" -j"$(nproc)" check-programs >/dev/null
}

# quickstart takes build/ as it finds it.
build_strictly() {
	autoreconf --install && build_in build --enable-werror
}

# The programs that the sampler's tests compile are the same for both builds.
build_sanitized() {
	build_in build-sanitized --enable-sanitizers CFLAGS='-O1 -g1' && mkdir -p build/tests/victims &&
		rm -rf build-sanitized/tests/victims && ln -s ../../build/tests/victims build-sanitized/tests/victims
}
