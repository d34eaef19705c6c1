import fc from 'fast-check';
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { Document, visit } from 'yaml';
import * as edit from '../../src/operations/kubeconfig/edit.ts';
import { undo } from '../../src/operations/undo.ts';
import { withRemarks } from '../yaml/layouts.ts';
import { execOk, read, snapshot, tempDir } from '../harness/pki.ts';
import { describeWith, program } from '../harness/programs.ts';

afterEach(() => vi.unstubAllEnvs());

const KINDS = ['cluster', 'user', 'context'];
const PLAIN = ['a', 'b', 'a-2'];
const AWKWARD = [
  'yes',
  'off',
  '010',
  '1_000',
  '1e3',
  '~',
  'null',
  '<<',
  '=',
  '2030-01-01',
  '1:30',
  '0X1F',
  '1_e3',
];
const SPICY = [
  'arn:aws:eks/x',
  'a #b',
  'it\'s: "q"',
  '- x',
  '*y',
  '{z}',
  'a, b?',
  ' pad ',
  '集群',
  'c:\\d',
];
const name = fc.oneof(
  { weight: 3, arbitrary: fc.constantFrom(...PLAIN) },
  fc.constantFrom(...AWKWARD, ...SPICY),
);
const namespace = fc.constantFrom('dev', 'no', '123', '0x1f', '1e3');
const server = fc.constantFrom('https://a.example', 'https://[::1]:6443');
const extensions = fc.constant([{ name: 'note', extension: { kept: [1, 'two'] } }]);
const sometimes = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
const named = (kind, value, minLength) =>
  fc.uniqueArray(fc.record({ name, [kind]: value }), {
    selector: (item) => item.name,
    minLength,
    maxLength: 3,
  });

const config = fc
  .record({
    clusters: named(
      'cluster',
      fc.record(
        { server, 'certificate-authority': fc.constant('DIR/ca'), extensions },
        { requiredKeys: ['server'] },
      ),
      1,
    ),
    users: named(
      'user',
      sometimes({ token: fc.constantFrom('t1', 't2'), 'client-key': fc.constant('DIR/key') }),
      1,
    ),
    contexts: named(
      'context',
      fc.record(
        { cluster: fc.nat(), user: fc.nat(), namespace },
        { requiredKeys: ['cluster', 'user'] },
      ),
      1,
    ),
    hasCurrent: fc.boolean(),
  })
  .map(({ clusters, users, contexts, hasCurrent }) => ({
    apiVersion: 'v1',
    kind: 'Config',
    clusters,
    users,
    contexts: contexts.map((item) => ({
      ...item,
      context: {
        ...item.context,
        cluster: pick(clusters, item.context.cluster).name,
        user: pick(users, item.context.user).name,
      },
    })),
    'current-context': hasCurrent ? contexts[0].name : '',
    'x-unknown': { kept: true },
  }));
const pick = (items, index) => items[index % items.length];

function asYaml(value, { remarks, ...options }) {
  const document = new Document(value, { aliasDuplicateObjects: options.anchors ?? false });
  visit(document, {
    Scalar(_, scalar) {
      if (
        [...AWKWARD, ...SPICY, 'no', '123', '0x1f'].includes(scalar.value) ||
        /\[/.test(scalar.value)
      )
        scalar.type = 'QUOTE_SINGLE';
    },
    Map(_, map, path) {
      map.flow = options.flow && path.length > 1;
    },
  });
  return `# a remark\n${withRemarks(document.toString(options), remarks)}`;
}

/** With equal entries as one object, which YAML writes as an anchor and its aliases. */
function shared(value) {
  const seen = new Map();
  return JSON.parse(JSON.stringify(value), (_, part) => {
    const key = JSON.stringify(part);
    return seen.get(key) ?? (seen.set(key, part), part);
  });
}

const STYLES = {
  block: asYaml,
  windows: (value, layout) => `\uFEFF${asYaml(value, layout).replaceAll('\n', '\r\n')}`,
  powershell: (value, layout) => STYLES.windows(value, layout),
  flow: (value, layout) => asYaml(value, { ...layout, flow: true, lineWidth: 0 }),
  anchors: (value, layout) => asYaml(shared(value), { ...layout, anchors: true }),
  repeated: (value, layout) => `current-context: hidden\nusers: []\n${asYaml(value, layout)}`,
  json: (value) => JSON.stringify(value, null, 4),
};
const encodingFor = (style) => (style === 'powershell' ? 'utf16le' : 'utf8');
const file = fc.record({
  value: config,
  style: fc.constantFrom(...Object.keys(STYLES)),
  layout: fc.record({
    indent: fc.constantFrom(2, 3, 4),
    indentSeq: fc.boolean(),
    remarks: fc.array(fc.nat(11), { minLength: 7, maxLength: 13 }),
  }),
});

/** What kubectl makes of some files: each kind's entries by name, and the current context. */
async function view(paths) {
  const args = ['config', 'view', '--raw', '-o', 'json'];
  const shown = JSON.parse(
    await execOk(program('kubectl'), args, { env: { KUBECONFIG: paths.join(':') } }),
  );
  const byName = (kind) =>
    new Map((shown[`${kind}s`] ?? []).map((item) => [item.name, item[kind]]));
  return {
    current: shown['current-context'] ?? '',
    ...Object.fromEntries(KINDS.map((kind) => [kind, byName(kind)])),
  };
}

const someName = (state, kind, index) => pick([...state[kind].keys()], index);
const resolved = (state, { cluster, user, ...rest }) => ({
  ...rest,
  cluster: state.cluster.get(cluster),
  user: state.user.get(user),
});

/** Each makes an edit, and changes `state` into what kubectl should show after it. */
const EDITS = {
  async use(state, { index }) {
    state.current = someName(state, 'context', index);
    return edit.useKubeconfigContext({ context: state.current });
  },
  async set(state, { index, namespace, server }) {
    const context = someName(state, 'context', index);
    state.context.get(context).namespace = namespace;
    state.cluster.get(state.context.get(context).cluster).server = server;
    return edit.setKubeconfigContext({ context, namespace, server });
  },
  async rename(state, { index, kind, name }) {
    const from = someName(state, kind, index);
    const to = state[kind].has(name) ? 'fresh' : name;
    state[kind].set(to, state[kind].get(from)).delete(from);
    for (const context of state.context.values()) if (context[kind] === from) context[kind] = to;
    if (kind === 'context' && state.current === from) state.current = to;
    return edit.renameKubeconfigEntry({ kind, from, to });
  },
  async remove(state, { index }) {
    const name = someName(state, 'context', index);
    const gone = state.context.get(name);
    state.context.delete(name);
    for (const kind of ['cluster', 'user']) {
      if (![...state.context.values()].some((context) => context[kind] === gone[kind]))
        state[kind].delete(gone[kind]);
    }
    if (state.current === name) state.current = '';
    return edit.removeKubeconfigContexts({ contexts: [name] });
  },
  async flatten(state) {
    for (const entry of [...state.cluster.values(), ...state.user.values()]) {
      for (const item of ['certificate-authority', 'client-key'].filter((field) => entry[field])) {
        entry[`${item}-data`] = btoa(read(entry[item]));
        delete entry[item];
      }
    }
    return edit.flattenKubeconfig();
  },
  async create(state, { name, server, namespace, dir }) {
    const { extensions: onCluster } = state.cluster.get(name) ?? {};
    state.cluster.set(name, { server, ...(onCluster && { extensions: onCluster }) });
    state.user.set(name, { token: 'on' });
    state.context.set(name, { cluster: name, user: name, namespace });
    state.current ||= name;
    return edit.createKubeconfig({
      name,
      cluster: name,
      server,
      namespace,
      tokenFile: join(dir, 'token'),
      overwrite: true,
    });
  },
  async merge(state, { source, paths }) {
    const report = await edit.mergeKubeconfigs({ files: [source] });
    const [incoming, after] = await Promise.all([view([source]), view(paths)]);
    const mergedName = (kind, name) =>
      report.changes.find((change) => change.kind === kind && (change.from ?? change.name) === name)
        .name;
    for (const kind of KINDS) {
      for (const [name, entry] of incoming[kind]) {
        const now = mergedName(kind, name);
        if (!state[kind].has(name)) expect(now).toBe(name);
        if (!state[kind].has(now)) state[kind].set(now, after[kind].get(now));
        if (kind !== 'context') expect(after[kind].get(now)).toEqual(entry);
        else expect(resolved(after, after.context.get(now))).toEqual(resolved(incoming, entry));
      }
    }
    if (incoming.current) state.current ||= mergedName('context', incoming.current);
    expect((await edit.mergeKubeconfigs({ files: [source] })).files).toEqual([]);
    return report;
  },
};

/** A second file on KUBECONFIG, which hides nothing of the first. */
function second({ value }) {
  const text = JSON.stringify(value).replace(/"(name|cluster|user)":"(?!note)/g, '"$1":"2nd ');
  return JSON.stringify({ ...JSON.parse(text), 'current-context': '' });
}

describeWith(
  ['kubectl'],
  'after any edit, kubectl shows what was meant and nothing else changed',
  () => {
    const input = fc.record({
      target: file,
      other: file,
      twoFiles: fc.boolean(),
      index: fc.nat(),
      kind: fc.constantFrom(...KINDS),
      name,
      namespace,
      server,
    });

    test.each(Object.keys(EDITS))('%s', async (command) => {
      const property = fc.asyncProperty(input, async ({ target, other, twoFiles, ...choices }) => {
        const secrets = tempDir({ ca: 'a CA', key: 'a key', token: 'on\n' });
        const render = ({ value, style, layout }) =>
          Buffer.from(STYLES[style](value, layout).replaceAll('DIR', secrets), encodingFor(style));
        const dir = tempDir({
          target: render(target),
          source: render(other),
          second: second(other).replaceAll('DIR', secrets),
        });
        const paths = ['target', ...(twoFiles ? ['second'] : [])].map((path) => join(dir, path));
        // A file that everyone may read would be closed when it gains a secret, and stay closed.
        for (const path of paths) chmodSync(path, 0o640);
        vi.stubEnv('KUBECONFIG', paths.join(':'));
        const before = snapshot(dir);

        const state = await view(paths);
        const { files } = await EDITS[command](state, {
          ...choices,
          dir: secrets,
          paths,
          source: join(dir, 'source'),
        });
        expect(await view(paths)).toEqual(state);
        expect(readFileSync(paths[0], encodingFor(target.style))).toMatch(
          target.style === 'json' ? /^{\n {4}"[^]*x-unknown/ : /# a remark[^]*x-unknown/,
        );

        if (files.length > 0) await undo({ path: files[0] });
        expect(snapshot(dir, { state: false })).toEqual(before);
      });
      await fc.assert(property, {
        seed: 5,
        numRuns: Number(process.env.RUNS ?? 20),
        endOnFailure: true,
      });
    });
  },
);
