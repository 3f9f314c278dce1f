#!/usr/bin/env bash
# Runs the applications themselves. The peer checks each one's output against its own answer.
# ROWS: app.bfs app.pagerank app.montecarlo app.pipeline
set -eu

for row; do
  case $row in
  app.bfs | app.pagerank) command=(graph-algorithms "${row#app.}" --rmat 22) ;;
  app.montecarlo) command=(monte-carlo call --within 0 --paths 1e9) ;;
  app.pipeline) command=(compute-pipeline --count $((1 << 20))) ;;
  esac
  WA_HEAP=4G "$WA_BIN/${command[0]}" "${command[@]:1}" --repeat 7 >output 2>log ||
    { cat log >&2 && exit 1; }
  "$WA_BENCH/app.peer" "$row" <output
  awk -v row="$row" '$2 ~ /^ms/ { print "ours", row, $1, "ms" }' log
done
