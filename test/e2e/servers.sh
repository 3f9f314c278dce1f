#!/usr/bin/env bash
# The examples that serve sockets or read many files, on loopback.
# TIMEOUT: 180
# shellcheck disable=SC2317 # run_cases calls the functions
set -u
export LC_ALL=C
# shellcheck source=test/cases.bash
source "$WA_E2E/cases.bash"

# Starts an example that says "listening on HOST port PORT", and sets `port`.
serve() {
  mkfifo banner
  "$WA_BIN/$1" "${@:2}" >banner &
  server=$!
  trap 'kill "$server"' EXIT
  exec 9<banner
  read -r -t 30 _ _ host _ port <&9
  same "$host" 127.0.0.1
}

# Sends the pieces as one request, and prints the whole response.
ask() (
  exec 3<>"/dev/tcp/127.0.0.1/$port"
  for piece; do
    printf '%b' "$piece" >&3
    sleep 0.05
  done
  timeout 20 tr -d '\r' <&3
)

case_echo_client_and_server() {
  serve tcp-echo server 0
  same "$(timeout 60 "$WA_BIN/tcp-echo" client "$port" 20)" "20 of 20 connections echoed 100 messages"
}

case_soak_of_connections() {
  [[ $WA_BACKEND == cuda ]] && count=10000 || count=500
  (($(ulimit -Hn) > count + 100)) || skip "it needs $count descriptors"
  serve tcp-echo server 0
  PORT=$port timeout 100 "$WA_E2E/io-tool" connections "$count"
}

case_http() {
  serve http-server 0
  ask 'GET / HTTP/1.0\r\n\r\n' >plain
  occurs 1 '200 OK' plain
  occurs 1 'Hello from the GPU' plain
  ask 'GET /primes/100' '000 HTTP/1.1\r\n\r\nPOST / HTTP/1.1\r\nContent-Length: 5\r\n\r\nab' \
    'cdeHEAD / HTTP/1.1\r\n\r\nGET /nothing HTTP/1.1\r\nconnection: CLOSE\r\n\r\n' >four
  same "$(grep -o '^HTTP/1.1 [0-9]*' four | cut -c10- | xargs)" '200 405 200 404'
  occurs 1 9592 four
  occurs 0 Hello four
  ask 'nonsense\r\n\r\n' | grep '400 Bad Request'
  ask 'GET /primes/99999999999999999999 HTTP/1.0\r\n\r\n' | grep '400 Bad Request'
  ask "GET /$(printf %09000d 0)" | grep '431 '
}

case_http_with_wrk() {
  command -v wrk >/dev/null || skip 'there is no wrk'
  serve http-server 0
  wrk -t1 -c8 -d2s --timeout 30s "http://127.0.0.1:$port/primes/100" >report
  awk '/requests in/ { served = $1 } /Socket errors|Non-2xx/ { failed = 1 } END { exit failed || !served }' report ||
    { cat report && false; }
}

case_http_with_curl() {
  command -v curl >/dev/null || skip "it needs curl"
  serve http-server 0
  same "$(curl -sS --noproxy '*' -m 30 "http://127.0.0.1:$port/primes/"{10,100} | xargs)" '4 25'
}

case_event_loop() {
  serve event-loop 0
  local limit clients=()
  for limit in 0 1 2 3 100 7919 1000000; do
    ask "primes $limit\r\n" >"count$limit" &
    clients+=($!)
  done
  wait "${clients[@]}"
  same "$(cat count{0,1,2,3,100,7919,1000000} | xargs)" '0 0 1 2 25 1000 78498'
  same "$(ask pi 'ng\n')" pong
  for limit in '' -1 1x 1000000001 4294967297 99999999999999999999; do
    ask "primes $limit\n" | grep "^error: say 'ping'"
  done
  same "$(ask "$(printf %063d 0)")" 'error: the line is too long'
  echo 'primes 100000' >"/dev/tcp/127.0.0.1/$port" # It leaves before its answer.
  same "$(ask 'primes 200000\n')" 17984
}

# A server that waited for the device could answer only the first ping, sent before it had read the
# request. A device that finishes before the fifth gets more work, so no speed of it fails this.
case_event_loop_answers_while_the_device_works() {
  local work pongs reply
  [[ ${CUDA_LAUNCH_BLOCKING:-0} == 0 ]] || skip "launches wait for their kernels"
  serve event-loop 0
  for work in 1000000:78498 10000000:664579 100000000:5761455 1000000000:50847534; do
    exec 4<>"/dev/tcp/127.0.0.1/$port"
    echo "primes ${work%:*}" >&4
    for ((pongs = 0; pongs < 5; pongs++)); do
      exec 5<>"/dev/tcp/127.0.0.1/$port"
      echo ping >&5
      read -r -t 60 reply <&5
      same "$reply" pong
      ! read -t 0 <&4 || break
    done
    read -r -t 100 reply <&4
    same "$reply" "${work#*:}"
    ((pongs < 5)) || return 0
  done
  echo "each count came before five pongs" && false
}

case_many_files_at_once() {
  local status=0
  for i in $(seq 100); do seq "$((i * i * 3))" >"file$i"; done
  : >file0
  timeout 60 "$WA_BIN/async-io" file* missing >counts 2>errors || status=$?
  same "$status" 1
  occurs 1 'missing: No such file' errors
  wc -lc file* | awk '$3 != "total" { print $1, $2, $3 }' | cmp - counts
  refuses "No space left" "$WA_BIN/async-io" file1 >/dev/full
}

# The server takes a waiting connection once another has ended.
case_no_descriptors_left() {
  command -v prlimit >/dev/null || skip "it needs prlimit"
  serve tcp-echo server 0
  local held=() fd line open=("/proc/$server/fd/"*)
  prlimit --pid "$server" --nofile=$((${#open[@]} + 3))
  for _ in {1..8}; do
    exec {fd}<>"/dev/tcp/127.0.0.1/$port"
    held+=("$fd")
  done
  echo last >&"$fd"
  if read -r -t 0.5 line <&"$fd"; then false; fi
  for line in "${held[@]:0:7}"; do exec {line}>&-; done
  read -r -t 30 line <&"$fd"
  same "$line" last
}

case_constrained_examples() { constrained echo_client_and_server http event_loop many_files_at_once; }

run_cases "$@"
