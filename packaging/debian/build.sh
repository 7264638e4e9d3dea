#!/bin/sh
# build.sh ROOT VERSION OUT: packs an installation staged in ROOT (.../debian/nhkex) into OUT.
# `make deb` runs it, with MAINTAINER and dpkg-architecture's variables in the environment.
set -eu
umask 022
here=$(cd "$(dirname "$0")" && pwd)
root=$1 version=$2 out=$(cd "$3" && pwd)

cd "$root"
install -d DEBIAN etc/nhkex
"$DEB_HOST_GNU_TYPE-strip" --strip-unneeded usr/bin/* usr/lib/*/libnhkex.so.*
"$DEB_HOST_GNU_TYPE-strip" --strip-debug usr/lib/*/libnhkex.a
gzip -9n usr/share/man/*/*
find usr -type f | sort | xargs md5sum >DEBIAN/md5sums
install -m 755 "$here/postinst" "$here/prerm" "$here/postrm" DEBIAN
echo 'activate-noawait ldconfig' >DEBIAN/triggers
echo "libnhkex 0 nhkex (>= $version)" >DEBIAN/shlibs

# The dpkg tools expect to stand beside a debian folder.
cd ../..
{ printf 'Source: nhkex\nMaintainer: %s\n' "$MAINTAINER" && cat "$here/control"; } >debian/control
printf 'nhkex (%s) unstable; urgency=medium\n\n  * Local build.\n\n -- %s  %s\n' \
    "$version" "$MAINTAINER" "$(date -R)" >debian/changelog
dpkg-shlibdeps "$root"/usr/bin/* "$root"/usr/lib/*/libnhkex.so.*
dpkg-gencontrol -P"$root"
dpkg-deb --root-owner-group --build "$root" "$out"
