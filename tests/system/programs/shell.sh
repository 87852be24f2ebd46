#!/bin/sh
# Pipelines, redirections, jobs and traps, for any POSIX shell.
seq 1 20000 | sort -rn | sed -n '1~7p' | awk '{ sum += $1 } END { print sum }'
yes | head -n 50000 | uniq -c
printf 'b\na\nc\n' | sort | tee sorted | tr '[:lower:]' '[:upper:]' | paste -sd,
cat <<END >>sorted
here $((6 * 7))
END
wc <sorted

mkdir -p one/two
touch -d '2001-02-03 04:05:06 UTC' one/two/file
ln -s two/file one/symlink
ln one/two/file one/link
chmod 640 one/link
cp -a one copy
mv copy/two copy/moved
TZ=UTC stat -c '%n %F %a %h %y' copy/link copy/moved/file
readlink copy/symlink
rmdir one 2>&1 || echo "rmdir: $?"
rm -r one
find . | sort

dd if=/dev/zero bs=1k count=300 status=none | sha256sum
truncate -s 1M sparse
tail -c 3 sparse | od -An -tx1
mkfifo fifo
echo 'through a FIFO' >fifo &
cat fifo
wait

trap 'echo trapped' USR1
kill -USR1 $$
sleep 30 &
kill $!
wait $! || echo "killed: $?"
timeout 0.1 sleep 30 || echo "timeout: $?"
(exit 3) || echo "subshell: $?"
./missing 2>/dev/null || echo "missing: $?"
./sorted 2>/dev/null || echo "not executable: $?"
printf '#!/bin/sh\necho "script: $*"\n' >script
chmod +x script
seq 3 | xargs ./script
