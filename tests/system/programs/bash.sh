#!/bin/bash
# What bash adds: process substitution, coprocesses, timed reads.
diff <(seq 3) <(seq 4) || echo "diff: $?"
coproc ECHO { cat; }
echo coprocess >&"${ECHO[1]}"
read -r line <&"${ECHO[0]}"
echo "$line"
read -r -t 0.05 line <&"${ECHO[0]}" || echo "read: $?"
input=${ECHO[1]}
exec {input}>&-
wait
yes | head -n 1
echo "statuses: ${PIPESTATUS[*]}"
mapfile -t words <<<$'one\ntwo'
echo "${words[@]}" >/dev/stdout
