#!/usr/bin/env bash
# Gives each row a fresh process on both sides. Once a context has launched kernels on a second stream,
# the driver runs every graph more slowly, which would flatter op.graph.
set -eu

for row; do
  "$WA_BENCH/op" "$row"
  [[ $row == op.overlap ]] || "$WA_BENCH/op.peer" "$row"
done
