#!/bin/sh
# The copy must pack to the same bytes as the original.
pack() {
	tar --sort=name --owner=0 --group=0 --numeric-owner -C "$1" -cf - linux
}
pack /usr/include | gzip -n >headers.tar.gz
sha256sum headers.tar.gz
tar -xzf headers.tar.gz --no-same-owner
diff -r linux /usr/include/linux
pack . | sha256sum
