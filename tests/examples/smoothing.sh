#!/usr/bin/env bash
# shellcheck source=tests/examples/checks.sh
source "$(dirname "$0")/checks.sh"

"$1" | tee output.txt
expect_between 0.797 "$(sed -n 's/^decay \(.*\) (true 0.8000)$/\1/p' output.txt)" 0.803
