import { dirname, join } from 'node:path';
import type { PemItem } from '../../kubeconfig/read.ts';
import type { Origin } from '../scan/collector.ts';
import { locateFlag, referenceOrigin } from './locate.ts';
import type { PemContainer, InventoryFile, RunningComponent, Use } from '../model.ts';
import { flagValue } from '../../kubernetes/flags.ts';
import { parseSniPair } from '../../kubernetes/parse-flags.ts';
import { fromWorkingDirectory } from './settings.ts';
import type { Scanner } from '../scan/scan.ts';
import { FILE_FLAGS, type FileFlag, type FilePurpose } from '../../kubernetes/file-flags.ts';
import {
  KUBELET_CERT_DIR,
  KUBELET_CLIENT_LINK,
  KUBELET_SERVER_LINK,
} from '../../kubernetes/paths.ts';

const ITEM_PURPOSES = {
  'certificate-authority': 'trust',
  'client-certificate': 'client',
  'client-key': 'key',
  tokenFile: 'token',
} as const satisfies Record<string, FilePurpose>;

/** Follows flags and kubeconfig fields to the files that they name. */
export class Linker {
  readonly #scanner: Scanner;
  readonly #linked = new Set<InventoryFile>();

  constructor(scanner: Scanner) {
    this.#scanner = scanner;
  }

  async linkKubeconfig(
    file: InventoryFile,
    { embeddedOnly = false }: { embeddedOnly?: boolean } = {},
  ): Promise<void> {
    if (!file.kubeconfig || this.#linked.has(file)) return;
    this.#linked.add(file);
    const containers = new Map<string, PemContainer>();
    for (const container of file.containers)
      containers.set(`${container.embedded!.keyPath[1]} ${container.embedded!.field}`, container);

    const link = async (
      name: string,
      index: number,
      item: PemItem | 'tokenFile',
      written: string | null | undefined,
    ): Promise<Use | undefined> => {
      const container = containers.get(`${index} ${item}-data`);
      if (!container && (!written || embeddedOnly)) return undefined;
      const entry = { file, name, index, item };
      const use: Use = {
        purpose: ITEM_PURPOSES[item],
        component: undefined,
        flag: item,
        entry,
        state: 'found',
      };
      if (container) Object.assign(use, { flag: `${item}-data`, file, container });
      else {
        const path = this.#scanner.resolver.locate(written!, dirname(file.names[0]!));
        await this.#resolveFile(use, written!, path, referenceOrigin(file, file.node));
      }
      file.references.push(use);
      return this.#register(use);
    };
    const { clusters, users } = file.kubeconfig.data;
    for (const [index, { name, cluster }] of clusters.entries()) {
      await link(name, index, 'certificate-authority', cluster['certificate-authority']);
    }
    for (const [index, { name, user }] of users.entries()) {
      const certificate = await link(name, index, 'client-certificate', user['client-certificate']);
      const key = await link(name, index, 'client-key', user['client-key']);
      if (certificate) certificate.key = key;
      if (user.tokenFile) await link(name, index, 'tokenFile', user.tokenFile);
    }
  }

  async linkComponent(component: RunningComponent): Promise<void> {
    const rows = FILE_FLAGS[component.name];
    for (const row of rows) {
      const values = component.flags.get(row.flag) ?? [];
      for (const written of values.filter(Boolean)) {
        if (row.flag === 'tls-sni-cert-key') {
          await this.#linkSniPair(component, row, written);
          continue;
        }
        const use = this.#register(await this.#resolveFlag(component, row, written));
        if (use.file && row.purpose === 'kubeconfig') await this.#linkCurrentContext(use, use.file);
      }
    }
    for (const { flag, keyFlag } of rows) {
      const use = keyFlag && component.uses.find((candidate) => candidate.flag === flag);
      if (use) use.key = component.uses.find((candidate) => candidate.flag === keyFlag);
    }
    if (component.name === 'kubelet' && component.source) await this.#linkCertDir(component);
  }

  async #linkSniPair(component: RunningComponent, row: FileFlag, value: string): Promise<void> {
    const pair = parseSniPair(value);
    if (!pair) return;
    const link = async (purpose: FilePurpose, path: string): Promise<Use> => {
      const written = fromWorkingDirectory(component, path);
      return this.#register(await this.#resolveFlag(component, { ...row, purpose }, written));
    };
    const certificate = await link('serving', pair.certificate);
    certificate.serverNames = pair.names;
    certificate.key = await link('key', pair.key);
  }

  async #resolveFlag(
    component: RunningComponent,
    { flag, purpose, domain, mayHoldOtherCAs, role }: FileFlag,
    written: string,
  ): Promise<Use> {
    const use: Use = { purpose, component, flag, domain, mayHoldOtherCAs, role, state: 'found' };
    const path = component.source ? locateFlag(this.#scanner, component, written) : written;
    await this.#resolveFile(use, written, path, referenceOrigin(component.source, component.node));
    const { file } = use;
    const isTable = purpose === 'token-file' || purpose === 'password-file';
    if (isTable && file && file.kind !== 'unreadable') file.kind = purpose;
    return use;
  }

  /** A component uses the entries of its kubeconfig's current context. */
  async #linkCurrentContext(
    { component, flag, domain, role }: Use,
    file: InventoryFile,
  ): Promise<void> {
    await this.linkKubeconfig(file);
    const data = file.kubeconfig?.data;
    const context = data?.contexts.find(({ name }) => name === data['current-context'])?.context;
    const uses = file.references
      .filter(
        ({ entry, purpose }) =>
          entry!.name === (purpose === 'trust' ? context?.cluster : context?.user),
      )
      .map((use) => {
        const isClient = use.purpose === 'client';
        // A webhook's kubeconfig has no domain: it leads to the webhook.
        const trustsCluster = use.purpose === 'trust' && domain !== undefined;
        return this.#register({
          ...use,
          component,
          flag,
          domain: isClient ? domain : trustsCluster ? 'cluster-server' : undefined,
          mayHoldOtherCAs: trustsCluster,
          role: isClient ? role : undefined,
        });
      });
    for (const use of uses) use.key &&= uses.find(({ purpose }) => purpose === 'key');
  }

  /** Links the files that the kubelet creates for itself. They may not exist yet. */
  async #linkCertDir(component: RunningComponent): Promise<void> {
    const folder = flagValue(component.flags, 'cert-dir') ?? KUBELET_CERT_DIR;
    const link = async (name: string, row: Omit<FileFlag, 'flag'>): Promise<Use | undefined> => {
      const use = await this.#resolveFlag(
        component,
        { ...row, flag: 'cert-dir' },
        join(folder, name),
      );
      return use.file && this.#register(use);
    };
    await link(KUBELET_CLIENT_LINK, {
      purpose: 'client',
      domain: 'cluster-client',
      role: 'kubelet-client',
    });
    if (flagValue(component.flags, 'tls-cert-file')) return;
    if (flagValue(component.flags, 'rotate-server-certificates') === 'true') {
      await link(KUBELET_SERVER_LINK, {
        purpose: 'serving',
        domain: 'cluster-server',
        role: 'kubelet-server',
      });
      return;
    }
    const selfSigned = await link('kubelet.crt', { purpose: 'serving', role: 'kubelet-server' });
    if (selfSigned) selfSigned.key = await link('kubelet.key', { purpose: 'key' });
  }

  async #resolveFile(
    use: Use,
    written: string,
    path: string | undefined,
    origin: Origin,
  ): Promise<void> {
    const file = path === undefined ? undefined : await this.#scanner.addFile(path, origin);
    const isDeclared = use.entry ?? use.component?.source;
    if (file?.foundBy === 'nearby' && isDeclared) file.foundBy = origin.foundBy;
    const state = file ? 'found' : path === undefined ? 'elsewhere' : 'missing';
    const container = file?.kind === 'credentials' ? file.containers[0] : undefined;
    Object.assign(use, { written, path, state, file, container });
  }

  #register(use: Use): Use {
    this.#scanner.inventory.uses.push(use);
    use.component?.uses.push(use);
    (use.container ?? use.file)?.uses.push(use);
    return use;
  }
}
