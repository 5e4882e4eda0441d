# shellcheck shell=sh
# What Debian's PostgreSQL needs to make a database and serve it.
bootstrap extract postgresql
for program in postgres initdb psql; do
	copy_linked files root/usr/lib/postgresql/*/bin/$program
done
(
	cd root || exit
	cp -RL --parents usr/share/postgresql/*/timezonesets usr/share/postgresql/*/tsearch_data \
		usr/share/postgresql/*/extension/plpgsql* usr/share/postgresql/*/*.* \
		usr/lib/postgresql/*/lib/plpgsql.so usr/lib/postgresql/*/lib/dict_snowball.so ../files
)
