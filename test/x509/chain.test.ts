import { describe, expect, it, vi } from 'vitest';
import { parseCertificate } from '../../src/x509/certificate.ts';
import { chainDefects } from '../../src/x509/chain-defects.ts';
import { buildChains, chainsToTrusted, issuersAmong } from '../../src/x509/chain.ts';
import { verifySignature } from '../../src/x509/signature.ts';
import * as f from './forge.ts';

vi.mock('../../src/x509/signature.ts', { spy: true });

const authority = (name, issuer, change) =>
  f.forge(f.changed({ name, key: f.sharedKey('p256', name), extensions: f.CA }, change), issuer);
const leafOf = (issuer) =>
  f.forge({ name: 'dodo', key: f.sharedKey('p256', 'leaf'), extensions: f.LEAF }, issuer);
const parsed = (...forged) => forged.map(({ der }) => parseCertificate(der));

describe('building chains', () => {
  it('finds the way to each root that signed a CA', () => {
    const [old, next] = [authority('old'), authority('next')];
    const editions = [authority('middle', old), authority('middle', next)];
    const [leaf, first, second, ...roots] = parsed(leafOf(editions[0]), ...editions, old, next);
    expect(chainsToTrusted([leaf, first, second], roots)).toEqual([
      [leaf, first, roots[0]],
      [leaf, second, roots[1]],
    ]);
  });

  it('ends among CAs that all signed each other', () => {
    const roots = [...'abcdefghijkl'].map((name) => authority(name));
    const mesh = roots.flatMap(({ name }) => roots.map((issuer) => authority(name, issuer)));
    const [leaf, ...cas] = parsed(leafOf(roots[0]), ...mesh);
    const chains = [...buildChains(leaf, issuersAmong(cas))];
    expect(Math.max(...chains.map(({ length }) => length))).toBe(1 + roots.length);
    expect(chains.length).toBeLessThanOrEqual(100);
  });

  it('verifies each signature once, however often it is asked', () => {
    const root = authority('root');
    const middle = authority('middle', root);
    const [trusted, sent] = parsed(root, middle);
    const leaves = parsed(...Array.from({ length: 50 }, () => leafOf(middle)));
    const use = { now: new Date(), usages: ['client auth'], endsInTrustFile: true };
    verifySignature.mockClear();
    for (const leaf of [...leaves, ...leaves])
      expect(chainDefects(chainsToTrusted([leaf, sent], [trusted])[0], use)).toEqual([]);
    expect(verifySignature).toHaveBeenCalledTimes(leaves.length + 1);
  });
});
