import fc from 'fast-check';
import { expect, it } from 'vitest';
import { whoami } from '../../src/operations/whoami.ts';
import { mapConcurrently } from '../../src/support/collections.ts';
import { encode, NULL, sequence, TAG } from '../../src/x509/der.ts';
import { fileWith } from '../access/files.ts';
import { newCluster } from '../harness/cluster.ts';
import { startControlPlane } from '../harness/control-plane.ts';
import { describeWith, KUBERNETES } from '../harness/programs.ts';
import * as f from './forge.ts';

const SEED = Number(process.env.CHAIN_SEED ?? 12);
const CHAINS = 1000;
const [POLICY, OTHER_POLICY, ANY_POLICY] = ['1.2.3.1', '1.2.3.2', '2.5.29.32.0'];

const adding = (name, ...values) => values.map((value) => ({ extensions: { [name]: value } }));
const keyTypes = (...types) => types.map((keyType) => ({ keyType }));

// Each list holds ways to differ from a plain certificate; Go takes some and refuses others.
const PARSED = [
  ...keyTypes('p384', 'p521', 'ed25519', 'rsa1024', 'rsa2048', 'rsa2048', 'rsa2048'),
  ...['sha1', 'md5', 'sha224', 'sha384', 'sha512'].map((hash) => ({ hash })),
  { version: 1 },
  { version: 2 },
  { days: [-9, -1] },
  { days: [1, 9] },
  { days: [-1, 20_000] },
  { serial: '00' },
  { nameTag: TAG.printableString },
  { nameTag: TAG.teletexString },
  ...adding('extended', undefined, f.extendedUsage(), f.extendedUsage(f.SERVER)),
  ...adding('extended', f.extendedUsage(f.ANY), f.extendedUsage(f.SERVER, f.CLIENT)),
  ...adding('extended', f.extendedUsage('1.2.3.9')),
  ...adding('own', f.extension('1.2.3.4', NULL), f.extension('1.2.3.4', NULL, true)),
  ...adding('policies', f.policies(POLICY), f.policies(ANY_POLICY)),
  ...adding('require', f.policyConstraint(0, 0)),
  ...adding('names', f.altNames(['dir:x'], true), f.altNames(['dns:a.corp.test'], true)),
];
const UNPARSED = [
  { serial: 'ff01' },
  { serial: '0001' },
  { version: 4 },
  { name: 'under_score', nameTag: TAG.printableString },
  { issuerTag: TAG.ia5String },
  ...adding('again', f.basicConstraints(true)),
  ...adding('id', f.extension('2.5.29.14', encode(TAG.octetString, NULL), true)),
  ...adding('id', f.extension('2.5.29.35', sequence(), true)),
  ...adding('id', f.extension('1.3.6.1.5.5.7.1.1', sequence(), true)),
  ...adding('points', f.extension('2.5.29.31', NULL)),
  ...adding('policies', f.policies(POLICY, POLICY)),
  ...['dns:é.test', 'uri:https://a..test/', 'uri:https://a.test:x/', 'uri:10.0.0.1:443'].flatMap(
    (name) => adding('names', f.altNames([name])),
  ),
];
const AUTHORITY = [
  ...keyTypes('p224', 'ed448', 'rsa768'),
  ...adding('basic', undefined, f.basicConstraints(false)),
  ...adding('basic', f.basicConstraints(true, 0), f.basicConstraints(true, 1)),
  ...adding('usage', undefined, f.keyUsage(0), f.keyUsage(f.SIGNS_DATA)),
  ...adding('constraints', f.nameConstraints({ excluded: ['dir:x'] })),
  ...adding('constraints', f.nameConstraints({ excluded: ['dir:x'], critical: false })),
];
const UNPARSED_AUTHORITY = [
  ...keyTypes('secp256k1', 'explicit'),
  ...[[], ['dns:corp.test.'], ['ip:0a000000ff00ff00'], ['uri:10.0.0.1'], ['email:@x']].flatMap(
    (excluded) => adding('constraints', f.nameConstraints({ excluded })),
  ),
];

const SUBTREES = [
  ...['corp.test', '.corp.test', 'A.corp.test', ''].map((base) => `dns:${base}`),
  'ip:0a000000ff000000',
  `ip:fd${'00'.repeat(15)}ff${'00'.repeat(15)}`,
  ...['corp.test', '.corp.test', 'ann@corp.test'].map((base) => `email:${base}`),
  'uri:corp.test',
  'uri:.corp.test',
];
const NAMES = [
  ...['corp.test', 'a.CORP.test', '*.corp.test', 'xcorp.test', 'a.corp.test.', ''].map(
    (name) => `dns:${name}`,
  ),
  ...['0a000001', '0b000001', `fd${'00'.repeat(15)}`, `${'00'.repeat(10)}ffff0a000001`].map(
    (address) => `ip:${address}`,
  ),
  ...['ann@CORP.test', 'Ann@corp.test', 'ann@a.corp.test', 'ann'].map((box) => `email:${box}`),
  ...['spiffe://corp.test/a', 'https://u@a.corp.test:1/', 'https://10.0.0.1/', 'urn:a:b'].map(
    (uri) => `uri:${uri}`,
  ),
];

const some = (values, maxLength, minLength = 0) =>
  fc.array(fc.constantFrom(...values), { minLength, maxLength });
const sometimes = (arbitrary, oneIn) =>
  fc.oneof({ arbitrary, weight: 1 }, { arbitrary: fc.constant({}), weight: oneIn - 1 });
const oneOf = (values, oneIn) => sometimes(fc.constantFrom(...values), oneIn);
const constraints = fc
  .record({ permitted: some(SUBTREES, 2), excluded: some(SUBTREES, 1) })
  .filter(({ permitted, excluded }) => permitted.length + excluded.length > 0)
  .map((lists) => ({ about: lists, extensions: { constraints: f.nameConstraints(lists) } }));
const names = some(NAMES, 2, 1).map((list) => ({
  about: list,
  extensions: { names: f.altNames(list) },
}));
const pss = oneOf([{ salt: 32 }, { salt: 20 }, { hash: 'sha384', salt: 48 }, { salt: 48 }], 2);
const policyRules = some(
  [
    ...adding('require', f.policyConstraint(0, 0), f.policyConstraint(0, 1)),
    ...adding('require', f.policyConstraint(0, 2), f.policyConstraint(1, 0)),
    ...adding('mapping', f.policyMapping(POLICY, OTHER_POLICY)),
    ...adding('inhibit', f.inhibitAnyPolicy(0)),
  ],
  2,
  1,
).map((rules) => f.changed({}, ...rules));
const policy = oneOf(
  adding('policies', ...[POLICY, OTHER_POLICY, ANY_POLICY].map((oid) => f.policies(oid))),
  2,
);

const intermediate = fc.tuple(
  pss,
  policy,
  sometimes(policyRules, 5),
  sometimes(constraints, 4),
  sometimes(names, 8),
  oneOf([...PARSED, ...AUTHORITY], 2),
  oneOf([...UNPARSED, ...UNPARSED_AUTHORITY], 12),
);
const scenario = fc.record({
  root: fc.nat(),
  intermediates: fc.array(intermediate, { maxLength: 2 }),
  leaf: fc.tuple(pss, policy, sometimes(names, 2), oneOf(PARSED, 3), oneOf(UNPARSED, 16)),
  // A second edition of the lowest CA is sent first: cross-signed, or a namesake on another key.
  twin: fc.constantFrom(...Array(6).fill(undefined), 'cross-signed', 'namesake', 'left out'),
});

function make(name, slot, extensions, changes, issuer) {
  const spec = f.changed({ name, extensions }, ...changes);
  return f.forge({ ...spec, key: f.sharedKey(spec.keyType ?? 'p256', slot) }, issuer);
}

/** All that the server trusts: each odd root once, constrained and plain ones, and some non-roots. */
function trustAnchors() {
  const variants = [
    ...PARSED,
    ...AUTHORITY,
    ...fc.sample(constraints, { seed: SEED, numRuns: 25 }),
    ...Array(15).fill({ keyType: 'rsa2048' }),
    ...Array(30).fill({}),
  ];
  const absent = make('absent', 'absent', f.CA, []);
  return [
    ...variants.map((change, i) => make(`root ${i}`, 'root', f.CA, [change])),
    make('root 0', 'namesake', f.CA, []),
    ...[{}, { hash: 'sha1' }, { version: 1 }].map((change, i) =>
      make(`trusted intermediate ${i}`, 'root', f.CA, [change], absent),
    ),
  ];
}

function credentialFor({ root, intermediates, leaf, twin }, anchors) {
  const chain = [anchors[root % anchors.length]];
  for (const [i, changes] of intermediates.entries())
    chain.unshift(make(`middle ${i}`, i, f.CA, changes, chain[0]));
  const own = make('dodo', 'leaf', f.LEAF, leaf, chain[0]);
  const sent = chain.slice(twin === 'left out' ? 1 : 0, -1);
  if (twin === 'cross-signed' || twin === 'namesake') {
    const key = twin === 'namesake' ? f.sharedKey('p256', 'namesake') : chain[0].key;
    const other = anchors[(root >> 8) % anchors.length];
    sent.unshift(f.forge({ subject: chain[0].subject, key, extensions: f.CA }, other));
  }
  return { cert: [own, ...sent].map(({ pem }) => pem).join(''), key: own.keyPem };
}

describeWith(KUBERNETES, 'the chain validator against kube-apiserver', () => {
  it(`gives the server's answer for ${CHAINS} generated chains`, async () => {
    const anchors = trustAnchors();
    const absent = make('absent', 'absent', f.CA, []);
    const trustedLeaves = PARSED.map((change, i) =>
      make(`trusted ${i}`, 'leaf', f.LEAF, [change], absent),
    );
    const clientCaFile = fileWith([...anchors, ...trustedLeaves].map(({ pem }) => pem).join(''));
    const credentials = [
      ...fc
        .sample(fc.noBias(scenario), { seed: SEED, numRuns: CHAINS })
        .map((each) => credentialFor(each, anchors)),
      ...trustedLeaves.map(({ pem, keyPem }) => ({ cert: pem, key: keyPem })),
    ];
    const plane = await startControlPlane({
      dir: `${await newCluster()}/nodes/cp-1`,
      extra: { 'kube-apiserver': [`--client-ca-file=${clientCaFile}`] },
    });
    const isAcceptedByServer = (credential) =>
      plane.identify({ ...credential, ciphers: 'DEFAULT@SECLEVEL=0' }).then(
        // A 403 is for an anonymous request: Node kept back a signature scheme that was not offered.
        (answer) => (answer === 403 ? undefined : answer !== 401),
        (error) => {
          // The server ends the handshake on a certificate that it cannot parse.
          if (/ALERT|ECONNRESET|EPIPE/.test(error.code)) return false;
          // OpenSSL will not even send one with a padded serial number.
          if (/ILLEGAL_PADDING/.test(error.code)) return undefined;
          throw error;
        },
      );
    const answers = [];
    try {
      await mapConcurrently(credentials, 4, async (credential) => {
        const theirs = await isAcceptedByServer(credential);
        if (theirs === undefined) return;
        const credentialFile = fileWith(credential.cert);
        const { status, reason } = await whoami({ credential: credentialFile, clientCaFile });
        answers.push({ theirs, status, reason, cert: credential.cert });
      });
    } finally {
      await plane.stop();
    }
    const wrong = answers.filter(
      ({ theirs, status }) => status !== (theirs ? 'accepted' : 'unauthorized'),
    );
    expect(wrong).toEqual([]);
    const accepted = answers.filter(({ theirs }) => theirs).length;
    expect(Math.min(accepted, answers.length - accepted)).toBeGreaterThan(CHAINS / 4);
  }, 180_000);
});
