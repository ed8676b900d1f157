#!/usr/bin/env bash
# Installs the committed project in the ways that a class will, and uses it outside the checkout.
#   tools/check_installs.sh [CHECK ...]      default: all of them
# docs/installing.md lists the checks, and the programs that they need.
# With WORK=FOLDER it works there and keeps it, and a later run reuses that clone and its wheel.
set -euo pipefail
CHECKS=(wheel sdist git no-compiler no-openmp no-avx arm no-vectors windows)
REFERENCE_COUNTS=(tests/core tests/compiler tests/optim)  # these differ from Python to Python

repository=$(cd "$(dirname "$0")/.." && pwd)
work=${WORK:-$(mktemp -d)}
[ -n "${WORK:-}" ] || trap 'rm -rf "$work"' EXIT
mkdir -p "$work"
cd "$work"
work=$PWD
[ -d source ] || git clone -q "$repository" source
unset PYTHONPATH MINIGRAD_BACKEND MINIGRAD_ISA
export MINIGRAD_REQUIRE_FAST=1

# quietly COMMAND ...: shows the command's output only if it fails.
quietly() {
    "$@" >"$log" 2>&1 || { cat "$log"; return 1; }
}

# install PYTHON PIP_ARGUMENTS ...: a new environment, which `bin` then names.
install() {
    bin=$(mktemp -d -p "$work")/bin
    "$1" -m venv "${bin%/bin}"
    quietly "$bin/python" -m pip install --no-compile "${@:2}"
}

# use PATTERN [EMULATOR ...]: `doctor` must say PATTERN; then the demo and the course must work.
use() {
    local minigrad=("$bin/minigrad")
    [ $# = 1 ] || minigrad=("${@:2}" "$bin/python" -m minigrad)
    cd "$(mktemp -d -p "$work")"
    quietly "${minigrad[@]}" doctor
    cat "$log"
    grep -q -E "$1" "$log"
    quietly "${minigrad[@]}" demo --epochs 1
    grep -E "accuracy: +(8[5-9]|9[0-9])" "$log"
    test -s minigrad-demo.png
    quietly "${minigrad[@]}" course course
    diff <(cd course && find . -name '*.ipynb' | sort) \
        <(cd "$work/source/notebooks" && find . -name '*.ipynb' | sort)
}

# run_tests PATH ...: against the installed package, in a clone that has lost its own.
run_tests() {
    git clone -q "$work/source" tests
    (cd tests && rm -r minigrad minigrad_fast && "$bin/pytest" -q -m "sweep or not ci" "$@")
}

# Builds the sdist, and from it the wheel, once. `sdist` and `wheel` then name them.
distributions() {
    if ! compgen -G "dist/*.whl" >/dev/null; then
        install python3 build
        quietly "$bin/python" -m build --outdir dist source
    fi
    sdist=$(echo "$work"/dist/*.tar.gz) wheel=$(echo "$work"/dist/*.whl)
}

check-wheel() {  # it must hold every file of both packages, for lessons show their source
    distributions
    install python3 "${wheel}[test]"
    "$bin/python" -m zipfile -e "$wheel" "$bin/unpacked"
    git -C source ls-files minigrad minigrad_fast | (cd "$bin/unpacked" && xargs ls) >/dev/null
    use "fast +in use"
    "$bin/pytest" -q --nbval --nbval-current-env course/{02,10}_*.ipynb
}

check-sdist() {  # on the oldest Python, with the oldest release of each dependency
    distributions
    local oldest
    oldest=$(tar -xOf "$sdist" --wildcards --no-wildcards-match-slash '*/PKG-INFO' |
        sed -n '/;/d; s/^Requires-Dist: \(.*\)>=/\1==/p')
    install python3.10 "${sdist}[test]" -r <(echo "$oldest")
    use "fast +in use"
    # Left out: what is slow and computes little, and what is about a checkout.
    run_tests tests --ignore=tests/{classroom,cuda,test_lessons.py,test_docs.py,test_layers.py}
}

check-git() {  # on the newest Python with the newest NumPy, compiled by clang
    CC=clang LDSHARED="clang -shared" \
        install python3.14 "minigrad[test] @ git+file://$work/source"
    OMP_NUM_THREADS=2 use "fast +in use +2 threads"
    run_tests "${REFERENCE_COUNTS[@]}" tests/fast tests/ops tests/test_robustness.py
}

check-no-compiler() {
    distributions
    unset MINIGRAD_REQUIRE_FAST
    export PIP_CACHE_DIR=$work/pip  # pip keeps the wheel of a pinned commit, though it is empty
    CC=/nonexistent/cc install python3 "git+file://$work/source@$(git -C source rev-parse HEAD)"
    use "fast +missing .*Install a C compiler"
    for strict in MINIGRAD_REQUIRE_FAST=1 CI=true; do
        if env CC=/nonexistent/cc $strict "$bin/pip" wheel --no-deps "$sdist" >"$log" 2>&1; then
            echo "a failed compile must be an error under $strict"
            return 1
        fi
        grep -q /nonexistent/cc "$log"
    done
    quietly eval "$("$bin/minigrad" doctor 2>/dev/null | sed -n 's/^fast .*and then run: //p')"
    use "fast +in use"
}

check-no-openmp() {  # a compiler that refuses the flag, as Apple's does
    distributions
    printf '#!/bin/sh\ncase " $* " in *" -fopenmp "*) exit 1;; esac\nexec clang "$@"\n' >plain-cc
    chmod +x plain-cc
    CC=$work/plain-cc LDSHARED="$work/plain-cc -shared" install python3.12 "${sdist}[test]"
    OMP_NUM_THREADS=2 use "fast +in use +2 threads, .*without OpenMP"
    OMP_NUM_THREADS=2 run_tests "${REFERENCE_COUNTS[@]}" tests/fast
    (cd tests && "$bin/python" -m benchmarks.threads wide)
}

check-no-avx() {
    distributions
    install python3 "$wheel"
    use "fast +in use .*baseline" qemu-x86_64 -cpu Nehalem
}

# build_loops COMPILER ...: the C loops and their own check, with no Python.
build_loops() {
    "$@" -O3 -fno-math-errno -Isource/minigrad_fast/loops source/tools/check_loops.c \
        source/minigrad_fast/loops/*.c -lm -o loops
}

check-arm() {
    build_loops aarch64-linux-gnu-gcc -static -ffp-contract=fast
    qemu-aarch64 loops
}

check-no-vectors() {  # the branches that MSVC takes: standard C, with none of GCC's extensions
    build_loops clang -std=c11 -fgnuc-version=0 -D__forceinline=inline \
        -Werror=pedantic -Werror=vla -Wno-literal-range
    ./loops
}

on_windows() {  # under Wine, Python starts only if its three streams are pipes
    true | wine "$WINEPREFIX/../windows/python.exe" "$@" 2>&1 | cat
    return "${PIPESTATUS[1]}"
}

# Windows' own CPython in `windows`, with a wheel that MinGW's gcc has cross-compiled for it.
windows_install() {
    local python=$work/windows cc=x86_64-w64-mingw32-gcc-win32
    quietly micromamba create -y -p "$python" --platform win-64 -c conda-forge python=3.11
    # Wheels written in Rust take their random numbers from a DLL that Wine 8 lacks.
    echo 'char SystemFunction036(void *, unsigned);
        int ProcessPrng(void *to, unsigned long long n) { return SystemFunction036(to, n); }' |
        $cc -shared -x c - -o "$python/bcryptprimitives.dll"
    install python3.11 build uv wheel
    quietly "$bin/uv" pip install --python "$bin/python" --python-platform windows \
        --target "$python/Lib/site-packages" -r source/pyproject.toml --extra test --extra classroom pip
    CC=$cc LDSHARED="$cc -shared $python/python311.dll" SETUPTOOLS_EXT_SUFFIX=.pyd \
        CFLAGS="-I$python/include -I$python/Lib/site-packages/numpy/_core/include" \
        quietly "$bin/python" -m build --outdir windows-dist source
    quietly "$bin/wheel" tags --remove --platform-tag win_amd64 windows-dist/*.whl
    quietly on_windows -m pip install --no-index --no-deps windows-dist/*.whl
}

check-windows() {  # NumPy aborts on Wine's own C library, so it gets Microsoft's
    export WINEPREFIX=$work/wine WINEDEBUG=-all WINEDLLOVERRIDES="mscoree,mshtml=;ucrtbase=n,b"
    export WINEPATH="$work/windows;$work/windows/Library/bin;$work/windows/Scripts"
    [ -e windows/Scripts/minigrad.exe ] || windows_install
    bin=$(mktemp -d -p "$work")
    export -f on_windows
    for name in minigrad pytest; do
        printf '#!/bin/bash\non_windows -m %s "$@"\n' $name >"$bin/$name"
        chmod +x "$bin/$name"
    done
    OMP_NUM_THREADS=2 use "fast +in use +2 threads, avx"
    "$bin/minigrad" demo | grep -E "accuracy: +9[6-9]"
    run_tests tests -rfEs -m "not ci" --ignore=tests/test_{docs,layers}.py  # those read a checkout
}

[ $# = 0 ] && set -- "${CHECKS[@]}"
for check; do
    if [[ " ${CHECKS[*]} " != *" $check "* ]]; then
        echo "there is no check named $check: choose from ${CHECKS[*]}" >&2
        exit 2
    fi
    echo "== $check"
    log=$work/$check.log
    ("check-$check")
done
echo "all passed: $*"
