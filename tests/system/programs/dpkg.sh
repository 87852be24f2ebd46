#!/bin/sh
# Installs into the real root, so this one runs only in a sandbox.
mkdir -p package/DEBIAN package/usr/bin
cat >package/DEBIAN/control <<'END'
Package: sentry-test-greeting
Version: 1.0
Architecture: all
Maintainer: tester <tester@localhost>
Description: a test
END
printf '#!/bin/sh\necho configured >/etc/sentry-test-greeting\n' >package/DEBIAN/postinst
printf '#!/bin/sh\necho greetings\n' >package/usr/bin/sentry-test-greeting
chmod 755 package/DEBIAN package/DEBIAN/postinst package/usr/bin/*
dpkg-deb --root-owner-group --build package greeting.deb >&2
dpkg -i greeting.deb >&2
sentry-test-greeting
cat /etc/sentry-test-greeting
dpkg-query -W sentry-test-greeting
