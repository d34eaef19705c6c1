import { KUBERNETES_DIR } from '../../kubernetes/paths.ts';
import { pkiCommand } from '../../support/command-line.ts';
import { formatDate } from '../../support/duration.ts';
import { PkiError } from '../../support/errors.ts';
import type { Certificate } from '../../x509/certificate.ts';
import { chainsToTrusted } from '../../x509/chain.ts';
import { type TlsPeer, firstCertificate } from '../clusters.ts';
import { coversHost, httpsHost } from '../hosts.ts';
import { type Endpoint, findEndpoints } from '../live.ts';
import type { Fix, Rule } from '../rule.ts';
import { restartAdvice, restartCommand } from '../restarts.ts';
import { findClusterFolder, type DoctorContext } from '../context.ts';
import { quotedName } from '../labels.ts';

export const liveDiffers: Rule = {
  id: 'live-differs',
  reason:
    'A server keeps its old certificate until the new one is on its node and it has restarted.',
  *check(context) {
    for (const endpoint of context.served.size > 0 ? findEndpoints(context) : []) {
      const served = context.served.get(endpoint.url)!;
      if (served instanceof PkiError) continue;
      const [leaf] = served.certificates;
      const { url, candidates, source } = endpoint;
      if (candidates.some((peer) => firstCertificate(peer).certificate.sha256 === leaf.sha256))
        continue;
      const refusal = reasonToRefuse(context, endpoint, served.certificates);
      // Behind a load balancer are servers whose files are not here, which have other names.
      const names = ({ sans }: Certificate): string =>
        sans
          .map(({ value }) => value)
          .sort()
          .join();
      const expected =
        endpoint.server ??
        candidates.find((peer) => {
          const { certificate } = firstCertificate(peer);
          return certificate.publicKey.equals(leaf.publicKey) || names(certificate) === names(leaf);
        });
      if (!expected && !refusal) continue;
      const what = `${quotedName(leaf.subject)}, serial ${leaf.serial}, valid until ${formatDate(leaf.notAfter)}`;
      const other = expected ? 'another certificate than this file' : 'a certificate';
      yield {
        severity: refusal ? 'error' : 'warning',
        at: expected?.container.file ?? source,
        message: `${url} serves ${other}${refusal ? `, and ${refusal}` : ''}: ${what}`,
        fix: expected
          ? restartFix(context, expected)
          : `on that server, run: ${pkiCommand({ paths: [KUBERNETES_DIR] }, 'doctor')}`,
      };
    }
  },
};

function reasonToRefuse(
  { now }: DoctorContext,
  endpoint: Endpoint,
  sent: Certificate[],
): string | undefined {
  const leaf = sent[0]!;
  if (leaf.notAfter < now) return 'it has expired';
  const { cluster, trust } = endpoint.context ?? {};
  const host = cluster?.['tls-server-name'] || httpsHost(endpoint.url)!;
  if (cluster?.['insecure-skip-tls-verify']) return undefined;
  const anchors = trust?.container?.certificates.map(({ certificate }) => certificate);
  const isTrusted = anchors && chainsToTrusted(sent, anchors).length > 0;
  if (isTrusted === false) return `${endpoint.source.path} does not trust it`;
  return coversHost(leaf, host) ? undefined : `it is not valid for ${host}`;
}

function restartFix(context: DoctorContext, { use, node, container }: TlsPeer): Fix {
  const component = use?.component;
  const run = component && restartCommand(component);
  if (run) return { run };
  const install = node?.clusterDir
    ? `install the bundle (${pkiCommand({ dir: node.clusterDir }, 'export node', node.name)}) and `
    : '';
  return (
    install +
    (component
      ? restartAdvice(component, findClusterFolder(context, container.file))
      : 'restart the server')
  );
}
