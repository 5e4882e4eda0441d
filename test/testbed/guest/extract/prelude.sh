# shellcheck shell=sh
# Runs before each of the other scripts here, as root, with the arguments SUITE and OWNER.
# A script puts a Debian release in "root", and leaves in "files" what is needed of it.
set -eu
suite=$1 owner=$2
trap 'rm -rf --one-file-system root; chown -R "$owner" .' EXIT
trap 'exit 1' INT TERM
mkdir files

# Usage: bootstrap VARIANT PACKAGE[,PACKAGE...]
bootstrap() {
	mmdebstrap --variant="$1" --architectures=amd64 --include="$2" "$suite" root
}

# Usage: copy_linked DIRECTORY FILE...
#
# Copies programs and plugins from "root" to the same paths in DIRECTORY, with the loader
# and the libraries that they link. An emulated node would take minutes to import whole
# packages.
copy_linked() (
	target=$PWD/$1
	shift
	mkdir -p "$target/lib64" "$target/usr/lib"
	loader=$(find root -type f -name ld-linux-x86-64.so.2)
	cp "$loader" "$target/lib64/"
	for file; do
		install -D "$file" "$target/${file#root/}"
		"$loader" --library-path root/lib/x86_64-linux-gnu:root/usr/lib/x86_64-linux-gnu --list "$file" |
			awk '$2 == "=>" { print $3 }' | xargs -r cp -L --target-directory="$target/usr/lib"
	done
)
