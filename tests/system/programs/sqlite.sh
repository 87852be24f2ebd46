#!/bin/sh
# Three processes write to one database in WAL mode, sharing its locks and its mapped index.
sqlite3 database 'pragma journal_mode=wal; create table t(writer, n)'
for writer in 1 2 3; do
	seq 100 | sed "s/.*/insert into t values($writer, &);/" |
		sqlite3 -bail -cmd '.timeout 60000' database &
done
wait
sqlite3 database 'select writer, count(*), sum(n) from t group by writer; pragma integrity_check'
ls
