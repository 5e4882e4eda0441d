# shellcheck shell=sh
# Debian's cyclictest.
bootstrap extract rt-tests
copy_linked files root/usr/bin/cyclictest
