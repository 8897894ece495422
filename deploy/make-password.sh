#!/bin/sh
# Write a random password to the file $1, once. Two containers' users must be able to read it.
set -eu
[ -s "$1" ] && exit
od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"$1.new"
chmod 644 "$1.new"
mv "$1.new" "$1"
