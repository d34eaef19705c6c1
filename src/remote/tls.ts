import { isIP } from 'node:net';
import { addAbortSignal } from 'node:stream';
import { connect, type TLSSocket } from 'node:tls';
import { formatDuration, SECOND } from '../support/duration.ts';
import { at, errno, PkiError, errorReason } from '../support/errors.ts';
import { type Certificate, parseCertificate } from '../x509/certificate.ts';
import { currentSignal, throwIfAborted } from '../support/abort.ts';

export interface ProbeOptions {
  /** The name to ask for, if it is not the URL's host. */
  servername?: string;
  /** The limit for connecting and the handshake together, in milliseconds. Default: 5 s. */
  timeout?: number;
  /** In PEM, for a server that ends the handshake unless it is shown a certificate. */
  client?: { cert: string | Buffer; key: string | Buffer };
}

export interface TlsProbeResult {
  /** The chain as it was sent, starting with the server's own certificate. */
  certificates: [Certificate, ...Certificate[]];
  protocol: string;
}

const DEFAULT_TIMEOUT = 5 * SECOND;
const REASON_BY_ERROR_CODE: Record<string, string> = {
  ECONNREFUSED: 'nothing listens there',
  ECONNRESET: 'the server closed the connection',
  ENOTFOUND: 'the name is unknown to DNS',
  ERR_SSL_WRONG_VERSION_NUMBER: 'the server does not speak TLS',
  ERR_SSL_PACKET_LENGTH_TOO_LONG: 'the server does not speak TLS',
};

/** `https://HOST:PORT`, without the path, or the password, that a URL may carry. */
export function httpsOrigin(url: string): string {
  if (/^https:\/\//i.test(url) && URL.canParse(url)) return new URL(url).origin;
  throw new PkiError('USAGE', 'an endpoint must be written https://HOST[:PORT]');
}

/** The certificates that an `https://` endpoint serves. Trusts none of them, and sends no request. */
export async function probeTls(url: string, options: ProbeOptions = {}): Promise<TlsProbeResult> {
  const origin = httpsOrigin(url);
  const { hostname, port } = new URL(origin);
  const host = hostname.replace(/^\[|\]$/g, '');
  const { servername = host, timeout = DEFAULT_TIMEOUT } = options;
  let socket: TLSSocket | undefined;
  let timer: NodeJS.Timeout | undefined;
  try {
    await new Promise((resolve, reject) => {
      timer = setTimeout(reject, timeout, new Error(`no answer within ${formatDuration(timeout)}`));
      socket = connect({
        ...options.client,
        host,
        port: Number(port || 443),
        servername: isIP(servername) ? undefined : servername,
        rejectUnauthorized: false,
        ca: [],
      });
      const signal = currentSignal();
      if (signal) addAbortSignal(signal, socket);
      socket.once('secureConnect', resolve).on('error', reject);
    });
    return at(origin, () => ({
      certificates: sentChain(socket!),
      protocol: socket!.getProtocol() ?? 'TLS',
    }));
  } catch (cause) {
    throwIfAborted();
    if (cause instanceof PkiError) throw cause;
    const errorText = (cause as { reason?: string }).reason ?? errorReason(cause);
    const reason = REASON_BY_ERROR_CODE[errno(cause) ?? ''] ?? (errorText || errno(cause));
    throw new PkiError('CONNECTION_FAILED', `cannot reach ${origin}: ${reason}`, { cause });
  } finally {
    clearTimeout(timer);
    socket?.destroy();
  }
}

function sentChain(socket: TLSSocket): TlsProbeResult['certificates'] {
  const chain: Certificate[] = [];
  for (let sent = socket.getPeerX509Certificate(); sent; sent = sent.issuerCertificate) {
    if (chain.some(({ der }) => der.equals(sent!.raw))) break;
    chain.push(parseCertificate(sent.raw));
  }
  const [leaf, ...issuers] = chain;
  if (!leaf) throw new PkiError('CONNECTION_FAILED', 'the server sent no certificate');
  return [leaf, ...issuers];
}
