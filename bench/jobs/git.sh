#!/bin/sh
# Commits the kernel's headers, about 800 files, then changes some and commits again.
git init -q repository
cd repository || exit
git config user.name bench
git config user.email bench@localhost
cp -r /usr/include/linux .
git add .
git commit -qm first
for file in linux/a*.h; do
	echo >>"$file"
done
git status --short
git diff --stat
git commit -qam second
