#!/bin/sh
# Builds one program in each way of linking, with make -j2, and runs them all.
cp "$(dirname "$0")/threads.c" .
cat >Makefile <<'END'
all: pie fixed static static-pie
FLAGS_pie = -pie
FLAGS_fixed = -no-pie
FLAGS_static = -static
FLAGS_static-pie = -static-pie
pie fixed static static-pie: threads.o ; $(CC) $(FLAGS_$@) -o $@ $< -pthread -lm
threads.o: threads.c ; $(CC) -O1 -fPIE -c $<
END
make -j2 | sort
for program in pie fixed static static-pie; do
	"./$program"
done
make
sha256sum threads.o pie
