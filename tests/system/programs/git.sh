#!/bin/sh
# With fixed dates, equal hashes mean that every file and mode was read back as written.
export GIT_AUTHOR_DATE='2001-02-03T04:05:06Z' GIT_COMMITTER_DATE='2001-02-03T04:05:06Z'
git init -q -b main repository
cd repository || exit
git config user.name tester
git config user.email tester@localhost
cp -r /usr/include/linux/netfilter .
ln -s netfilter link
echo 'exit 0' >script
chmod +x script
git add .
git commit -qm first
git checkout -qb side
git mv script renamed
git commit -qm second
git checkout -q main
echo change >>netfilter/x_tables.h
echo new >untracked
git status --short
git commit -qam third
git merge -q --no-edit side
git gc -q
git fsck
git clone -q . ../clone
git -C ../clone log --format='%H %s' --topo-order
