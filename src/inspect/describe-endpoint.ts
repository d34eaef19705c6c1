import { describeCertificate, type DescribeContext } from './describe-blocks.ts';
import type { Item } from './items.ts';
import type { Problem } from '../inventory/model.ts';
import { PkiError } from '../support/errors.ts';

export async function describeEndpoint(
  url: string,
  { serverName }: { serverName?: string },
  context: DescribeContext,
  problems: Problem[],
): Promise<Item[]> {
  const { httpsOrigin: originOf, probeTls } = await import('../remote/tls.ts');
  const path = originOf(url);
  try {
    const { certificates } = await probeTls(url, { servername: serverName });
    return certificates.map((certificate) => describeCertificate(certificate, { path }, context));
  } catch (error) {
    if (!(error instanceof PkiError)) throw error;
    problems.push({ kind: 'unreadable', path, message: error.message });
    return [];
  }
}
