// Asynchronous file I/O, streams, child processes and a worker thread.
const { execFile, spawn } = require("child_process");
const { once } = require("events");
const fs = require("fs");
const { pipeline } = require("stream/promises");
const { promisify } = require("util");
const { Worker } = require("worker_threads");
const zlib = require("zlib");

async function main() {
  await fs.promises.mkdir("a/b", { recursive: true });
  const names = Array.from({ length: 100 }, (_, i) => `a/b/${i}`);
  await Promise.all(names.map((name) => fs.promises.writeFile(name, name.repeat(1000))));
  const contents = await Promise.all(names.map((name) => fs.promises.readFile(name)));
  console.log(Buffer.concat(contents).length, (await fs.promises.readdir("a/b")).length);

  await fs.promises.copyFile(names[7], "copy");
  await pipeline(fs.createReadStream("copy"), zlib.createGzip(), fs.createWriteStream("copy.gz"));
  console.log(await promisify(execFile)("sh", ["-c", "gunzip <copy.gz | wc -c"]));
  await fs.promises.rm("a", { recursive: true });
  console.log(await fs.promises.stat("a").catch((error) => error.code));

  const sleeper = spawn("sleep", ["30"]);
  sleeper.kill("SIGTERM");
  console.log(await once(sleeper, "exit"));

  const child = spawn(process.execPath, ["-e", "process.send(6 * 7)"], {
    stdio: ["ignore", "inherit", "inherit", "ipc"],
  });
  console.log((await once(child, "message"))[0]);

  const code = "require('worker_threads').parentPort.postMessage('from a worker')";
  console.log(await once(new Worker(code, { eval: true }), "message"));
}

main();
