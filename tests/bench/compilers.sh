#!/bin/sh
# One round of clang and rustc, whose code and stacks are the largest that a profiler meets.
set -eu

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cat >match.cc <<'END'
#include <regex>
int main(int, char **argv) { return std::regex_match(argv[1], std::regex(argv[2])); }
END
cat >count.rs <<'END'
use std::collections::{BTreeMap, HashMap};
fn main() {
    let mut counts = HashMap::new();
    for word in std::env::args() {
        *counts.entry(word).or_insert(0u32) += 1;
    }
    println!("{:?}", counts.into_iter().collect::<BTreeMap<_, _>>());
}
END

clang++ -O2 -g -c match.cc
for level in 1 2 3; do
    /usr/bin/rustc -g -C opt-level=$level count.rs
done
