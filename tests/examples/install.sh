#!/usr/bin/env bash
# Programs in C and C++ build against an installed copy, which defines no name but Wick's own.
# shellcheck source=tests/examples/checks.sh
source "$(dirname "$0")/checks.sh"
cmake=$1 build=$2 program=$3

"$cmake" --install "$build" --prefix "$PWD/first" >/dev/null
mv first moved
PKG_CONFIG_PATH=$(dirname "$(find "$PWD/moved" -name wick.pc)")${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
export PKG_CONFIG_PATH
libraries=$(pkg-config --variable=libdir wick)

[ "$(moved/bin/wick --version)" = "wick $(pkg-config --modversion wick)" ] || fail "the wick command does not run"

expect_only_wick_names() {
    nm --defined-only "$@" | awk 'NF == 3 { print $3 }' >names.txt
    grep -qx wk_add names.txt || fail "$2 lacks wk_add"
    ! grep -v '^wk_' names.txt || fail "$2 defines these names"
}
expect_only_wick_names --dynamic "$libraries/libwick.so"
expect_only_wick_names --extern-only "$libraries/libwick.a"

# expect_programs_run PKG_CONFIG_OPTION...
expect_programs_run() {
    read -ra flags < <(pkg-config --cflags --libs "$@" wick)
    flags+=(-Wall -Wextra -Wpedantic -Werror)
    "${CC:-cc}" -std=c11 "$program" "${flags[@]}" -o from_c
    "${CXX:-c++}" -std=c++17 -x c++ "$program" "${flags[@]}" -o from_cpp
    for built in from_c from_cpp; do
        output=$(LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} ./$built)
        [ "$output" = "$(pkg-config --modversion wick) 25 0 0 6 8" ] || fail "$built $*: $output"
    done
}
expect_programs_run
rm "$libraries"/libwick.so*
expect_programs_run --static
