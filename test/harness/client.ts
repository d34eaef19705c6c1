import { readFileSync, writeFileSync } from 'node:fs';
import * as http from 'node:http';
import * as https from 'node:https';
import { dirname, join, resolve } from 'node:path';
import { text as readAll } from 'node:stream/consumers';
import { parse } from 'yaml';
import { exec, execOk, read, tempDir } from './pki.ts';
import { program } from './programs.ts';

export const SELF_SUBJECT_REVIEW = {
  method: 'POST',
  path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
  body: { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' },
};

/**
 * One request, to `{status, body, text}`. `cert`, `key` and `ca` are PEM text; the server is
 * verified only if `ca` is given. Each request has a connection of its own unless `agent` is given.
 */
export function request(url, { method, path = '/', body, token, headers, ...tls } = {}) {
  const options = {
    method,
    agent: false,
    rejectUnauthorized: Boolean(tls.ca),
    signal: AbortSignal.timeout(30_000),
    headers: {
      'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
      ...(token && { authorization: `Bearer ${token}` }),
      ...headers,
    },
    ...tls,
  };
  return new Promise((respond, reject) => {
    (url.startsWith('https:') ? https : http)
      .request(url + path, options, respond)
      .on('error', reject)
      .end(body && JSON.stringify(body));
  }).then(async (response) => {
    const text = await readAll(response);
    const isJson = response.headers['content-type']?.includes('json');
    return { status: response.statusCode, text, body: isJson ? JSON.parse(text) : text };
  });
}

/** `{ca, cert, key, token}` of a kubeconfig's current context, for `request`. */
export function credentialOf(kubeconfig) {
  const config = parse(read(kubeconfig));
  const named = (list, wanted) => config[list].find(({ name }) => name === wanted);
  const { context } = named('contexts', config['current-context']);
  const { user } = named('users', context.user);
  const pem = (entry, field) =>
    entry[`${field}-data`]
      ? atob(entry[`${field}-data`])
      : entry[field] && readFileSync(resolve(dirname(kubeconfig), entry[field]), 'utf8');
  return {
    ca: pem(named('clusters', context.cluster).cluster, 'certificate-authority'),
    cert: pem(user, 'client-certificate'),
    key: pem(user, 'client-key'),
    token: user.token,
  };
}

/** The kubeconfig itself if its server is `url`, else a copy whose server is. */
export function pointedAt(kubeconfig, url) {
  const config = parse(read(kubeconfig));
  const clusters = config.clusters.map(({ cluster }) => cluster);
  if (clusters.every(({ server }) => server === url)) return kubeconfig;
  for (const cluster of clusters) cluster.server = url;
  for (const entry of [...clusters, ...config.users.map(({ user }) => user)]) {
    for (const field of ['certificate-authority', 'client-certificate', 'client-key']) {
      entry[field] &&= resolve(dirname(kubeconfig), entry[field]);
    }
  }
  const copy = join(tempDir(), 'kubeconfig');
  writeFileSync(copy, JSON.stringify(config));
  return copy;
}

/** Ways to talk to the API server at `url`, whatever server a kubeconfig names. */
export function apiClient(url) {
  const kubectlWith = (run) => (kubeconfig, args, options) =>
    run(program('kubectl'), [`--kubeconfig=${kubeconfig}`, `--server=${url}`, ...args], options);
  const kubectlOk = kubectlWith(execOk);
  return {
    url,
    kubectl: kubectlWith(exec),
    kubectlOk,
    request: (options) => request(url, options),

    /** The user info that `kubectl auth whoami` reports. */
    async whoami(kubeconfig, options) {
      const review = await kubectlOk(kubeconfig, ['auth', 'whoami', '-o', 'json'], options);
      return JSON.parse(review).status.userInfo;
    },

    /** The user info for `{cert, key, token, headers}`, or else the HTTP status. */
    async identify(credential) {
      const { status, body } = await request(url, { ...credential, ...SELF_SUBJECT_REVIEW });
      return status === 201 ? body.status.userInfo : status;
    },
  };
}
