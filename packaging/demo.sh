#!/bin/sh
# Runs profd on a scratch folder beside the demo workload, and shows what it saw. Needs root.
set -eu

build=$1
scratch=$(mktemp -d /tmp/profd-demo.XXXXXX)
export PROFD_SOCKET="$scratch/profd.sock"

"$build/demo" &
workload=$!
"$build/profd" --config /dev/null --state-dir "$scratch" --socket "$PROFD_SOCKET" --listen off \
    --only-pid "$workload" --frequency 199 2>"$scratch/log" &
daemon=$!
trap 'kill "$workload" "$daemon" 2>/dev/null || :; wait; rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM

until "$build/profctl" status >/dev/null 2>&1; do
    if ! kill -0 "$daemon" 2>/dev/null; then
        cat "$scratch/log" >&2
        exit 1
    fi
    sleep 0.1
done

echo "Profiling a small workload for five seconds..."
sleep 5
for question in "top --since 4s --limit 10" "stacks --since 4s --limit 1"; do
    printf '\n$ profctl %s\n' "$question"
    # shellcheck disable=SC2086 # the question is several words
    "$build/profctl" $question
done

cat <<END

To go on, and profile the whole machine:

  sudo make -C $build install
  sudo profd &
  sudo profctl top --since 5m
END
