#!/bin/sh
# A shell loop of 100 pipelines, each of four short programs.
for i in $(seq 100); do
	seq "$i" | sort -r | sed 's/1/one/' | wc -l
done
