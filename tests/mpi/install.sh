#!/usr/bin/env bash
# Programs build against an installed libwick-mpi, which exports just its header's functions.
here=$(realpath "$(dirname "$0")")
# shellcheck source=tests/examples/checks.sh
source "$here/../examples/checks.sh"
cmake=$1 build=$2

"$cmake" --install "$build" --prefix "$PWD/prefix" >/dev/null
PKG_CONFIG_PATH=$(dirname "$(find "$PWD/prefix" -name wick-mpi.pc)")${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
export PKG_CONFIG_PATH
libraries=$(pkg-config --variable=libdir wick-mpi)

diff <(nm --dynamic --defined-only "$libraries/libwick-mpi.so" | awk '{ print $3 }' | sort) \
    <(sed -n 's/^WK_API .* \(wk_[a-z_]*\)(.*/\1/p' prefix/include/wick/mpi.h | sort) || fail "the exports differ"

read -ra flags < <(pkg-config --cflags --libs wick-mpi)
flags+=(-Wall -Wextra -Werror "-Wl,-rpath,$libraries")
"${CC:-cc}" -std=c11 "$here/installed.c" "${flags[@]}" -o from_c
"${CXX:-c++}" -std=c++17 -x c++ "$here/installed.c" "${flags[@]}" -o from_cpp
[ "$("$here/run.sh" 2 ./from_c | xargs)" = "2 2" ] || fail "two ranks did not count two"
