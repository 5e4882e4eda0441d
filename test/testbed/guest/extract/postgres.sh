#!/bin/sh
# Usage: build.sh SUITE OWNER
#
# Runs as root. Leaves in "files" what Debian's PostgreSQL needs to make a database
# and serve it, belonging to OWNER. An emulated node would take minutes to import
# the whole packages, which bring LLVM and Perl.
set -eu
suite=$1 owner=$2
trap 'rm -rf --one-file-system root; chown -R "$owner" .' EXIT
trap 'exit 1' INT TERM

mmdebstrap --variant=extract --architectures=amd64 --include=postgresql "$suite" root

mkdir -p files/lib64 files/usr/lib
(
	cd root
	libraries=lib/x86_64-linux-gnu:usr/lib/x86_64-linux-gnu
	loader=$(find . -type f -name ld-linux-x86-64.so.2)
	cp "$loader" ../files/lib64/
	cp -RL --parents usr/share/postgresql/*/timezonesets usr/share/postgresql/*/tsearch_data \
		usr/share/postgresql/*/extension/plpgsql* usr/share/postgresql/*/*.* \
		usr/lib/postgresql/*/lib/plpgsql.so usr/lib/postgresql/*/lib/dict_snowball.so ../files
	for program in postgres initdb psql; do
		cp --parents usr/lib/postgresql/*/bin/$program ../files
		"$loader" --library-path $libraries --list usr/lib/postgresql/*/bin/$program |
			awk '$2 == "=>" { print $3 }' | xargs cp -L --target-directory=../files/usr/lib
	done
)
