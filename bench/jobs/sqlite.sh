#!/bin/sh
# 3,000 commits in WAL mode, and 1,000 with a rollback journal.
inserts() {
	echo 'create table t(id integer primary key, body blob);'
	seq "$1" | sed 's/.*/insert into t values(&, randomblob(100));/'
}
{ echo 'pragma journal_mode=wal;' && inserts 3000; } | sqlite3 -bail wal.db
inserts 1000 | sqlite3 -bail journal.db
