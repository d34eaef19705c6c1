import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { afterAll } from 'vitest';
import { read } from '../harness/pki.ts';

const servers = [];
afterAll(() => servers.forEach((server) => server.close().closeAllConnections()));

export const pairAt = (dir, stem) => ({
  cert: read(dir, `${stem}.crt`),
  key: read(dir, `${stem}.key`),
});

/** Answers on loopback with `answer(path, body, request)`. With `tls.ca`, callers need a certificate. */
export async function serveJson(port, tls, answer) {
  const server = createServer(
    { ...tls, requestCert: Boolean(tls.ca) },
    async (request, response) => {
      const body = await text(request);
      const result = answer(request.url.split('?')[0], body && JSON.parse(body), request);
      response.writeHead(result ? 200 : 404, { 'content-type': 'application/json' });
      response.end(JSON.stringify(result ?? {}));
    },
  );
  servers.push(server);
  await new Promise((listening) => server.listen(port, '127.0.0.1', listening));
}

export const callerOf = (request) => request.socket.getPeerCertificate().subject.CN;
