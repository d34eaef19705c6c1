// Starts `cfssl serve` on loopback, asks it for COUNT keys and certificates over 8 connections,
// and writes them into out/. Prints the milliseconds from the first request to the last file.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { createServer } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const count = Number(process.argv[2]);
const probe = createServer().listen(0, '127.0.0.1');
await once(probe, 'listening');
const { port } = probe.address();
probe.close();
const args = `serve -address=127.0.0.1 -port=${port} -ca=ca.pem -ca-key=ca-key.pem -loglevel=5`;
const server = spawn('cfssl', args.split(' '), { stdio: 'ignore' });
process.on('exit', () => server.kill());

const agent = new Agent({ keepAlive: true });
async function newCertificate(CN) {
  const call = request({
    host: '127.0.0.1',
    port,
    path: '/api/v1/cfssl/newcert',
    method: 'POST',
    agent,
  });
  call.end(JSON.stringify({ request: { CN, hosts: [], key: { algo: 'ecdsa', size: 256 } } }));
  return (await json((await once(call, 'response'))[0])).result;
}
for (let tries = 0; tries < 100 && !(await newCertificate('probe').catch(() => {})); tries++)
  await sleep(50);

mkdirSync('out');
const start = performance.now();
let next = 0;
async function work() {
  while (next < count) {
    const i = next++;
    const result = await newCertificate(`user-${i}`);
    writeFileSync(`out/${i}.crt`, result.certificate);
    writeFileSync(`out/${i}.key`, result.private_key, { mode: 0o600 });
  }
}
await Promise.all(Array.from({ length: 8 }, work));
console.log(performance.now() - start);
process.exit();
