#!/bin/sh
# Writes, examines, reads and removes 1,000 small files through node's thread pool.
node - <<'END'
const fs = require("fs").promises;
async function handle(name) {
  await fs.writeFile(name, "x".repeat(4096));
  const { size } = await fs.stat(name);
  if ((await fs.readFile(name)).length !== size) throw new Error(`${name} is short`);
  await fs.unlink(name);
}
async function worker(id) {
  for (let i = 0; i < 100; i++) await handle(`file-${id}-${i}`);
}
for (let id = 0; id < 10; id++) worker(id);
END
