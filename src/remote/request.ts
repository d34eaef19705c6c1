import type { IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { addAbortSignal } from 'node:stream';
import { SECOND } from '../support/duration.ts';
import { errno, PkiError, errorReason } from '../support/errors.ts';
import { httpsOrigin } from './tls.ts';
import { currentSignal, throwIfAborted } from '../support/abort.ts';

export interface ProbeRequest {
  path: string;
  /** In PEM. */
  client: { cert: string; key: string };
  headers?: Record<string, string>;
  /** Makes it a POST of this JSON. */
  body?: object;
}

const TIMEOUT = 5 * SECOND;
const MAX_ANSWER_BYTES = 1024 * 1024;

/** One request with a client certificate. The server is not verified, so send it no secret. */
export async function probeRequest(
  url: string,
  { path, client, headers, body }: ProbeRequest,
): Promise<{ status: number; text: string }> {
  const origin = httpsOrigin(url);
  const options = {
    ...client,
    method: body ? 'POST' : 'GET',
    headers: { 'content-type': 'application/json', ...headers },
    agent: false,
    rejectUnauthorized: false,
    signal: AbortSignal.timeout(TIMEOUT),
  };
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const sent = request(origin + path, options, resolve).on('error', reject);
      const signal = currentSignal();
      if (signal) addAbortSignal(signal, sent);
      sent.end(body && JSON.stringify(body));
    });
    let text = '';
    for await (const chunk of response.setEncoding('utf8')) {
      text += chunk as string;
      if (text.length > MAX_ANSWER_BYTES) throw new Error('the answer is too long');
    }
    return { status: response.statusCode!, text };
  } catch (cause) {
    throwIfAborted();
    const reason =
      /alert [a-z ]+/.exec(errorReason(cause))?.[0] ?? errno(cause) ?? errorReason(cause);
    throw new PkiError('CONNECTION_FAILED', `${origin} gave no answer: ${reason}`, { cause });
  }
}
