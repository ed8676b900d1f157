#!/usr/bin/env bash
# Installs the committed project in the ways that a class will, and uses it from outside the checkout.
#   tools/check_installs.sh [CHECK ...]      default: all of them
# Needs python3.10 and python3.13 (or $OLDEST_PYTHON and $NEWEST_PYTHON), clang with its OpenMP,
# qemu-user, and gcc for aarch64.
set -euo pipefail
CHECKS=(wheel sdist git no-compiler no-openmp no-avx arm)
repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export MINIGRAD_REQUIRE_FAST=1

# install PYTHON PIP_ARGUMENTS...: a new environment, which `bin` then names.
install() {
    bin=$(mktemp -d -p "$work")/bin
    "$1" -m venv "${bin%/bin}"
    "$bin/python" -m pip install -q --no-cache-dir "${@:2}"
}

# use PATTERN [RUNNER ...]: `doctor` must say PATTERN; then the demo and the course must work.
use() {
    local minigrad=("${@:2}" "$bin/python" -m minigrad) folder
    folder=$(mktemp -d -p "$work")
    "${minigrad[@]}" doctor 2>/dev/null | tee "$folder/doctor"
    grep -q -E "$1" "$folder/doctor"
    "${minigrad[@]}" demo --epochs 1 --output "$folder/demo.png" 2>/dev/null | tee "$folder/demo"
    grep -q -E "accuracy: +(8[5-9]|9[0-9])" "$folder/demo"
    "${minigrad[@]}" course "$folder/course" >/dev/null 2>&1
    test -s "$folder/course/exercises/01_scalars.ipynb"
}

# Builds the sdist, and from it the wheel, once.
distributions() {
    [ -d dist ] && return
    git clone -q "$repository" source
    install python3 build
    "$bin/python" -m build --outdir dist source >build.log 2>&1 || { cat build.log; return 1; }
}

check-wheel() {
    distributions
    install python3 dist/*.whl
    use "fast +in use"
}

check-sdist() {  # on the oldest Python and the oldest NumPy
    distributions
    install "${OLDEST_PYTHON:-python3.10}" dist/*.tar.gz "numpy==2.0.0"
    use "fast +in use"
}

check-git() {  # on the newest Python and the newest NumPy, with clang
    CC=clang LDSHARED="clang -shared" install "${NEWEST_PYTHON:-python3.13}" "git+file://$repository"
    use "fast +in use +[0-9]+ threads?, [a-z0-9]+$"
}

check-no-compiler() {
    distributions
    if (CC=/nonexistent/cc install python3 dist/*.tar.gz) >/dev/null 2>&1; then
        echo "a failed compile must be an error under MINIGRAD_REQUIRE_FAST=1"
        return 1
    fi
    CC=/nonexistent/cc MINIGRAD_REQUIRE_FAST=0 install python3 dist/*.tar.gz
    use "fast +missing .*Install a C compiler"
}

check-no-openmp() {  # a compiler that refuses the flag, as Apple's does
    distributions
    printf '#!/bin/sh\ncase " $* " in *" -fopenmp "*) exit 1;; esac\nexec cc "$@"\n' >plain-cc
    chmod +x plain-cc
    CC=$work/plain-cc install python3 dist/*.tar.gz
    use "fast +in use +1 thread, .*without OpenMP"
}

check-no-avx() {
    distributions
    install python3 dist/*.whl
    use "fast +in use .*baseline" qemu-x86_64 -cpu Nehalem
}

check-arm() {  # and the loops as a compiler without vector extensions gets them
    local loops=$repository/minigrad_fast/loops
    local sources=(-O3 -fno-math-errno -fno-strict-aliasing -I"$loops" "$repository/tools/check_loops.c" "$loops"/*.c -lm)
    aarch64-linux-gnu-gcc -static "${sources[@]}" -o arm
    qemu-aarch64 arm
    cc -DMG_NO_VECTORS "${sources[@]}" -o plain
    ./plain
}

[ $# = 0 ] && set -- "${CHECKS[@]}"
for check; do
    echo "== $check"
    "check-$check"
done
echo "all passed: $*"
