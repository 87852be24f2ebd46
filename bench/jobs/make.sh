#!/bin/sh
# Compiles 24 small C files with make -j2, links them and runs the result.
for i in $(seq 24); do
	cat >"part$i.c" <<END
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int part$i(const char *text) { return printf("%zu %d\\n", strlen(text), atoi(text) + getpid()); }
END
done
echo 'int part1(const char *); int main(void) { return part1("1") < 0; }' >main.c
cat >Makefile <<'END'
CFLAGS = -O1
main: $(patsubst %.c,%.o,$(wildcard *.c))
END
make -s -j2
./main
