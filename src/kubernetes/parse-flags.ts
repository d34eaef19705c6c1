import type { ComponentName } from './components.ts';
import { flagValue } from './flags.ts';

/** Stands for a part of a word that only the running node knows, such as a command's output. */
export const UNKNOWN = '\0';

/** The boolean flags of Kubernetes 1.34 and etcd. They never take the next word for their value. */
export const SWITCHES: ReadonlySet<string> = new Set(
  `aggregator-reject-forwarding-redirect allocate-node-cidrs allow-privileged anonymous-auth
  audit-log-batch-throttle-enable audit-log-compress audit-log-truncate-enabled
  audit-webhook-batch-throttle-enable audit-webhook-truncate-enabled authentication-skip-lookup
  authentication-token-webhook authentication-tolerate-lookup-failure bind-address-hard-fail
  cgroups-per-qos cleanup configure-cloud-routes conntrack-tcp-be-liberal contention-profiling
  cpu-cfs-quota disable-attach-detach-reconcile-sync disable-force-detach-on-timeout
  disable-http2-serving emulation-forward-compatible enable-aggregator-routing
  enable-bootstrap-token-auth enable-controller-attach-detach enable-debugging-handlers
  enable-dynamic-provisioning enable-garbage-collector enable-hostpath-provisioner
  enable-leader-migration enable-load-reader enable-logs-handler enable-priority-and-fairness
  enable-server encryption-provider-config-automatic-reload exit-on-lock-contention
  experimental-allocatable-ignore-eviction fail-cgroupv1 fail-swap-on help init-only
  iptables-localhost-nodeports ipvs-strict-arp kernel-memcg-notification leader-elect
  local-storage-capacity-isolation log-cadvisor-usage log-json-split-stream log-text-split-stream
  make-iptables-util-chains masquerade-all permit-address-sharing permit-port-sharing profiling
  protect-kernel-defaults register-node rotate-certificates rotate-server-certificates runonce
  runtime-config-emulation-forward-compatible serialize-image-pulls
  service-account-extend-token-expiration service-account-lookup shutdown-send-retry-after
  storage-driver-secure use-service-account-credentials watch-cache

  auto-tls client-cert-auth enable-pprof force-new-cluster initial-election-tick-advance
  peer-auto-tls peer-client-cert-auth pre-vote strict-reconfig-check`.split(/\s+/),
);

/** The flags that we read and whose values add up. Of any other flag, the last value counts. */
const REPEATABLE = new Set(
  `admission-control api-audiences authorization-mode disable-admission-plugins
  enable-admission-plugins etcd-servers requestheader-allowed-names service-account-issuer
  service-account-key-file tls-sni-cert-key`.split(/\s+/),
);

/** Something in a component's settings with which it does not start. */
export interface RefusedSetting {
  /** The flag concerned, if there is one. */
  flag?: string;
  /** It quotes no value, since one may be a secret. */
  cause: string;
  /** The edit that mends it. */
  remedy: string;
}

export interface ParsedFlags {
  /** A boolean is `true` or `false`, however it was spelled. A value may hold `UNKNOWN`. */
  flags: Map<string, string[]>;
  refused: RefusedSetting[];
  /** Whether some word may stand for any flags. */
  hasUnknownWords: boolean;
}

/** Reads a boolean as Go's `strconv.ParseBool` does. */
export function parseGoBoolean(text: string): boolean | undefined {
  if (/^(1|t|T|true|True|TRUE)$/.test(text)) return true;
  return /^(0|f|F|false|False|FALSE)$/.test(text) ? false : undefined;
}

/** Reads a component's arguments as it does: etcd with Go's flag package, the others with pflag. */
export function parseFlags(component: ComponentName, words: readonly string[]): ParsedFlags {
  const parsed: ParsedFlags = { flags: new Map(), refused: [], hasUnknownWords: false };
  const isEtcd = component === 'etcd';
  let previous: string | undefined;
  for (let index = 0; index < words.length; index++) {
    const word = words[index]!;
    const [, dashes, written, attached] = /^(--?)([a-z][\w.-]*)(?:=(.*))?$/is.exec(word) ?? [];
    if (!written) {
      if (word.includes(UNKNOWN)) parsed.hasUnknownWords = true;
      else if (isOperand(component, word)) parsed.refused.push(strayWord(previous));
      continue;
    }
    const flag = written.replaceAll('_', '-');
    if (isEtcd ? written !== flag : dashes === '-' && !/^v\d*$/.test(written)) {
      const cause = `it has no flag ${dashes}${written}`;
      parsed.refused.push({ flag, cause, remedy: `write --${flag}` });
    }
    // An unlisted flag that another flag follows is a switch of some other version.
    const takesNext = !SWITCHES.has(flag) && words[index + 1]?.startsWith('--') === false;
    setFlag(parsed, component, flag, attached ?? (takesNext ? words[++index]! : 'true'));
    previous = flag;
  }
  parsed.refused.push(...signerConflicts(parsed.flags));
  return parsed;
}

/** Gives a flag one more value, and checks it if the flag is a boolean. */
export function setFlag(
  { flags, refused }: Pick<ParsedFlags, 'flags' | 'refused'>,
  component: ComponentName,
  flag: string,
  text: string,
): void {
  let value = text;
  if (SWITCHES.has(flag) && !text.includes(UNKNOWN)) {
    const isOn = parseGoBoolean(text);
    if (isOn === undefined) {
      const cause = `the value of --${flag} is no boolean`;
      refused.push({ flag, cause, remedy: 'write true or false' });
    }
    value = isOn === undefined ? UNKNOWN : String(isOn);
  }
  if (flag === 'tls-sni-cert-key' && !text.includes(UNKNOWN) && !parseSniPair(text)) {
    const remedy = `write --${flag}=CERTIFICATE,KEY or --${flag}=CERTIFICATE,KEY:NAME,NAME`;
    refused.push({ flag, cause: `a value of --${flag} is no pair of files`, remedy });
  }
  const earlier = component !== 'kubelet' && REPEATABLE.has(flag) ? flags.get(flag) : undefined;
  if (earlier) earlier.push(value);
  else flags.set(flag, [value]);
}

/** An API server with an external token signer takes no keys of its own. */
function signerConflicts(flags: ParsedFlags['flags']): RefusedSetting[] {
  const endpoint = 'service-account-signing-endpoint';
  return ['service-account-signing-key-file', 'service-account-key-file']
    .filter((flag) => flagValue(flags, endpoint) && flagValue(flags, flag))
    .map((flag) => ({
      flag,
      cause: `--${flag} excludes --${endpoint}`,
      remedy: 'remove one of them',
    }));
}

/** No component takes operands, but the control plane passes over empty ones. */
function isOperand(component: ComponentName, word: string): boolean {
  return word === '' ? component === 'kubelet' || component === 'etcd' : word !== '--';
}

function strayWord(flag: string | undefined): RefusedSetting {
  if (flag && SWITCHES.has(flag)) {
    const remedy = `join --${flag} and its value with "="`;
    return { flag, cause: `it takes the word after --${flag} for an operand`, remedy };
  }
  const word = flag ? `a word after --${flag}` : 'its first argument';
  return { flag, cause: `${word} is no flag`, remedy: 'remove that word, or correct its quotes' };
}

/** One value of `--tls-sni-cert-key`. With no `names`, the certificate's own names are served. */
export function parseSniPair(
  value: string,
): { certificate: string; key: string; names: string[] } | undefined {
  const items = (list: string): string[] => list.split(',').map((item) => item.trim());
  const [, pair = '', names] = /^([^:]*)(?::(.*))?$/s.exec(value)!;
  const [certificate, key, ...more] = items(pair);
  if (!certificate || !key || more.length > 0) return undefined;
  return { certificate, key, names: names === undefined ? [] : items(names) };
}
