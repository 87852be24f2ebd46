#!/bin/sh
cp "$(dirname "$0")/goroutines.go" .
CGO_ENABLED=0 go build goroutines.go
./goroutines
