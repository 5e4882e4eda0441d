# shellcheck shell=sh
# Debian's crun, and the one library of it that the guest's system lacks.
bootstrap extract crun
mkdir files/bin files/lib
cp root/usr/bin/crun files/bin/
cp -L root/usr/lib/x86_64-linux-gnu/libyajl.so.2 files/lib/
