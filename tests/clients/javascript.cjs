// The JavaScript SDKs against the service that the environment names.
const assert = require('node:assert/strict');
const { Sandbox } = require('@e2b/code-interpreter');

assert.match(process.env.E2B_API_URL, /^http:\/\/127\.0\.0\.1:/);
assert.equal(process.env.E2B_SANDBOX_URL, process.env.E2B_API_URL);

async function main() {
  const box = await Sandbox.create({ metadata: { by: 'node' }, timeoutMs: 60_000 });
  const listed = await Sandbox.list({ query: { metadata: { by: 'node' } } }).nextItems();
  assert.deepEqual(listed.map((info) => info.sandboxId), [box.sandboxId]);

  assert.equal((await box.commands.run('echo $A', { envs: { A: 'é' } })).stdout, 'é\n');
  await assert.rejects(box.commands.run('exit 3'), { exitCode: 3 });
  const cat = await box.commands.run('head -1', { background: true, stdin: true });
  await box.commands.sendStdin(cat.pid, 'fed\n');
  assert.equal((await cat.wait()).stdout, 'fed\n');

  let heard;
  const event = new Promise((resolve) => (heard = resolve));
  const watch = await box.files.watchDir('/tmp', heard);
  await box.files.write([{ path: '/tmp/a "b"', data: 'one' }, { path: 'c/d', data: 'two' }]);
  assert.equal((await event).name, 'a "b"');
  await watch.stop();
  assert.equal(await box.files.read('c/d'), 'two');
  assert.deepEqual((await box.files.list('c')).map((entry) => entry.name), ['d']);
  assert.equal(await (await fetch(await box.downloadUrl('c/d'))).text(), 'two');

  await box.files.write('stream é', new Blob(['thr', 'ee']).stream(), { gzip: true });
  assert.equal(await box.files.read('stream é', { gzip: true }), 'three');
  await box.files.write('empty', '');
  assert.equal((await box.files.read('empty', { format: 'bytes' })).length, 0);
  assert.equal((await box.files.rename('empty', 'c/e')).size, 0);
  assert.equal(await box.files.makeDir('c'), false);
  assert.equal(await box.files.exists('empty'), false);
  await assert.rejects(box.files.read('empty'), { name: 'FileNotFoundError' });

  let screen = '';
  const onData = (bytes) => (screen += Buffer.from(bytes));
  const terminal = await box.pty.create({ cols: 90, rows: 20, onData });
  await box.pty.sendInput(terminal.pid, Buffer.from('stty size; exit\n'));
  await terminal.wait();
  assert.match(screen, /20 90\r\n/);

  await box.runCode('x = 1');
  assert.equal((await box.runCode('x + 1')).text, '2');
  const context = await box.createCodeContext({ language: 'javascript' });
  assert.equal((await box.runCode('6 * 7', { context })).text, '42');
  await box.removeCodeContext(context);

  const [copy] = await box.fork();
  assert.equal(await copy.files.read('c/d'), 'two');
  assert.ok(await copy.kill());
  const { snapshotId } = await box.createSnapshot();
  assert.ok(await Sandbox.deleteSnapshot(snapshotId));
  assert.equal(await Sandbox.deleteSnapshot(snapshotId), false);

  await box.pause();
  assert.equal(await box.pause(), false);
  const query = { state: ['running', 'paused'], startedAfter: new Date(1000) };
  assert.deepEqual((await Sandbox.list({ query }).nextItems()).map((info) => info.state), ['paused']);
  assert.ok(await (await Sandbox.connect(box.sandboxId)).isRunning());
  await box.kill();
  assert.equal(await box.isRunning(), false);
  console.log('done');
}

main();
