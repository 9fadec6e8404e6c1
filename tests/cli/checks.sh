#!/usr/bin/env bash
# Sourced by the tests of the wick command, which take its path and that of the program that writes samples.
# shellcheck source=tests/examples/checks.sh
source "$(dirname "$0")/../examples/checks.sh"
program=$1
"$2"

# wick STATUS ARGUMENT...: the command exits with that status. What it printed is then in said.txt.
wick() {
    local status=0
    # A program that gives up leaves its memory to the system.
    ASAN_OPTIONS=detect_leaks=$(($1 < 2)) "$program" "${@:2}" >said.txt 2>&1 || status=$?
    [ $status -eq "$1" ] || fail "wick ${*:2}: wanted status $1, got $status and: $(cat said.txt)"
}

# said TEXT...: it printed each text, if runs of spaces and line ends count as one space.
said() {
    local all text
    all=$(tr -s ' \n' ' ' <said.txt)
    for text in "$@"; do
        [[ $all == *"$text"* ]] || fail "wanted '$text' in: $(cat said.txt)"
    done
}

said_nothing_like() {
    ! LC_ALL=C grep -qP "$1" said.txt || fail "wanted nothing like '$1' in: $(cat -v said.txt)"
}
