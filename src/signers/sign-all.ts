import { mapConcurrently } from '../support/collections.ts';
import type { Certificate } from '../x509/certificate.ts';
import { type PreparedCertificate, signPrepared } from '../x509/sign.ts';
import { LOCAL_CONCURRENCY, sharedConcurrency, type Signer } from '../x509/signer.ts';

/** A certificate to issue, who signs it, and what is to be done with it. */
export interface SigningJob<Result> {
  prepared: PreparedCertificate;
  signer: Signer;
  onSigned(certificate: Certificate): Result | Promise<Result>;
}

/** Prepares a job for every item, and only then signs. If one is refused, none is signed. */
export async function prepareThenSign<Item, Result>(
  items: readonly Item[],
  prepare: (item: Item) => Promise<SigningJob<Result>>,
): Promise<Result[]> {
  const jobs = await mapConcurrently(items, LOCAL_CONCURRENCY, prepare);
  const atOnce = sharedConcurrency(jobs.map(({ signer }) => signer));
  return mapConcurrently(jobs, atOnce, async ({ prepared, signer, onSigned }) =>
    onSigned(await signPrepared(prepared, signer)),
  );
}
