#!/bin/sh
# Usage: build.sh SUITE OWNER
#
# Runs as root. Leaves in "files" Debian's crun, and the one library of it that the
# guest's system lacks, belonging to OWNER.
set -eu
suite=$1 owner=$2
trap 'rm -rf --one-file-system root; chown -R "$owner" .' EXIT
trap 'exit 1' INT TERM

mmdebstrap --variant=extract --architectures=amd64 --include=crun "$suite" root

mkdir -p files/bin files/lib
cp root/usr/bin/crun files/bin/
cp -L root/usr/lib/x86_64-linux-gnu/libyajl.so.2 files/lib/
