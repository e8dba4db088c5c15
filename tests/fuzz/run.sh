#!/bin/sh
# run.sh FUZZER TARGET FOLDER [libFuzzer's flags]: runs one target from its seeds and whatever the
# folder's corpus has gained. Prints a line, or else the report and where the input is.
set -eu

fuzzer=$(realpath "$1") target=$2 folder=$3
shift 3
mkdir -p "$folder/corpus"
cd "$folder"
export UBSAN_OPTIONS=print_stacktrace=1

if "$fuzzer" --target="$target" --sow -timeout=60 -print_final_stats=1 "$@" corpus >log 2>&1; then
    sed -n "s/^#\([0-9]*\)\sDONE *cov: \([0-9]*\).*/fuzz $target: \1 runs, \2 edges/p" log | grep .
else
    grep -v '^#[0-9]*\s\(NEW\|REDUCE\|pulse\)\|NEW_FUNC' log >&2
    echo "fuzz $target failed; its input is in $PWD" >&2
    exit 1
fi
