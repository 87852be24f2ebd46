#!/bin/sh
# Installs a local tarball that has a command and an install script.
export npm_config_offline=true npm_config_update_notifier=false npm_config_audit=false
mkdir package application
cat >package/package.json <<'END'
{"name": "greet", "version": "1.0.0", "bin": "greet.js", "scripts": {"postinstall": "touch ran"}}
END
printf '#!/usr/bin/env node\nconsole.log("greetings")\n' >package/greet.js
tar -czf greet.tgz package
cd application || exit
echo '{}' >package.json
npm install --silent ../greet.tgz
node_modules/.bin/greet
find node_modules -printf '%y %p\n' | sort
