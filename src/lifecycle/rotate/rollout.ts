import type { FoundCertificate } from '../../inventory/model.ts';
import { type Authority, type ComponentName, COMPONENTS } from '../../kubernetes/settings.ts';
import { formatDate, HOUR } from '../../support/duration.ts';
import { shellWord } from '../../support/text.ts';
import type { Rewritten } from '../reissue/rewrite.ts';
import { changedClusterInfo, filesToHandOut } from '../reissue/rollout.ts';
import type { Tree } from '../reissue/tree.ts';
import { mayVoidTokens } from './ca/choice.ts';
import type { FlagChange } from './files.ts';
import { tokenNodes } from './gate.ts';
import type { Rotation } from './state.ts';
import { dirWords, nodePhases, type RolloutPhase, type RolloutStep } from './steps.ts';

/** What a stage does: trusts a second key, changes which one signs, or drops the other. */
export type Move = 'trust' | 'sign' | 'drop';

export interface StageFacts {
  move: Move;
  /** As the stage leaves it; for `drop`, as it found it. */
  rotation: Rotation;
  changes: Rewritten[];
  flags: FlagChange[];
  /** The certificates that were left to their kubelets. */
  rotating: FoundCertificate[];
  /** The PATHs, as words of a command. */
  where: string;
}

/** A kubelet replaces a pod's token at 80% of its life, which is an hour unless the pod asks for more. */
const TOKEN_REFRESH = HOUR;

const REACH: Record<Authority, readonly ComponentName[]> = {
  cluster: COMPONENTS.slice(1),
  etcd: ['etcd', 'kube-apiserver'],
  'front-proxy': ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'],
};

const once = (title: string, steps: (RolloutStep | false)[]): RolloutPhase[] => {
  const kept = steps.filter((step) => step !== false);
  return kept.length > 0 ? [{ title, nodes: [], oneAtATime: false, steps: kept }] : [];
};
const inCluster = (text: string, command?: string): RolloutStep => ({
  action: 'update-cluster',
  text,
  command,
});

/** All that a stage asks of the cluster, in the order that fails no request. */
export function planStageRollout(tree: Tree, facts: StageFacts): RolloutPhase[] {
  return facts.rotation.kind === 'ca' ? forAuthorities(tree, facts) : forTokenKey(tree, facts);
}

function forAuthorities(tree: Tree, facts: StageFacts): RolloutPhase[] {
  const { move, rotation, changes, flags, rotating, where } = facts;
  const parts = rotation.keys.flatMap(({ authorities }) => authorities);
  const isCluster = parts.includes('cluster');
  const rejoining = new Set(isCluster ? tokenNodes(tree) : []);
  const reaches = parts.flatMap((part) => REACH[part]);
  const files = filesToHandOut(tree, changes);
  const resources = tree.clusterDir && `${tree.clusterDir}/resources`;
  const clusterInfo = changedClusterInfo(tree, changes);
  const trust = move === 'drop' ? 'the remaining CA alone' : 'both CAs';
  const isTrust = move !== 'sign';
  return [
    ...once('First', [
      move !== 'drop' &&
        rotation.stage !== 'reverted' &&
        mayVoidTokens(tree, rotation) && {
          action: 'check',
          text: "Nothing here says which key signs service-account tokens. If the API server's --service-account-signing-key-file is a CA's or a certificate's key, switch voids every token: abort, and separate it first",
          command: `pki rotate sa start${where} --key FILE`,
        },
    ]),
    ...nodePhases(tree, changes, { flags, rejoining, reaches }),
    ...once('Clients', [
      files.length > 0 && {
        action: 'update-clients',
        text: 'Replace every copy of these, and restart what reads them',
        files,
      },
      rotating.length > 0 && {
        action: 'renew-kubelets',
        text: 'These are left to their kubelets, which may take months to renew them. To move them now, renew them, copy them to their nodes and restart the kubelets',
        command: `pki renew${where}`,
        files: rotating.map(({ copies }) => copies[0]!.file.path),
      },
      isCluster &&
        !tree.clusterDir && {
          action: 'update-clients',
          text: isTrust
            ? `Give ${trust} to every node and kubeconfig that is not among the PATHs, self-rotating kubelets too (ca.crt and kubelet.conf). Never start a second rotation there`
            : 'Move the kubelets and users that are not among the PATHs: bring their files here, and add them as PATHs',
          command: move === 'drop' ? undefined : `pki renew${where} OTHER_PATH...`,
          files: [],
        },
    ]),
    ...once('Inside the cluster', [
      changes.some(({ name }) => name.startsWith(`${resources}/`)) &&
        inCluster(
          'Apply the changed resources; restart the pods that mount those Secrets',
          `kubectl apply -f ${shellWord(tree.shown(resources!))}`,
        ),
      isCluster &&
        inCluster(
          'If nodes join by bootstrap token, publish cluster-info anew: they find the CA in it',
          clusterInfo
            ? `kubectl apply -f ${shellWord(clusterInfo)}`
            : tree.clusterDir
              ? `pki token bootstrap create${dirWords(tree)}`
              : 'kubeadm init phase bootstrap-token',
        ),
      isCluster &&
        inCluster(
          isTrust
            ? `Put ${trust} in each caBundle that holds this CA: webhooks, APIServices and CRD conversions`
            : 'Reissue what the cluster signed by CertificateSigningRequest: for webhooks, kubelet servers and users',
          isTrust
            ? 'kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations,apiservices,crds -o yaml | pki inspect -'
            : 'kubectl get csr',
        ),
      isCluster &&
        move === 'trust' &&
        inCluster(
          'Once the kube-root-ca.crt ConfigMaps hold both CAs, restart every pod that calls the API server, kube-proxy and CoreDNS too',
          'kubectl rollout restart daemonset,deployment,statefulset -n NAMESPACE',
        ),
      move === 'drop' &&
        (isCluster || parts.includes('front-proxy')) &&
        inCluster(
          'Have the API server publish its client CAs anew; it only ever adds to them',
          'kubectl -n kube-system delete configmap extension-apiserver-authentication',
        ),
      isTrust &&
        parts.includes('front-proxy') &&
        inCluster('Restart aggregated API servers, such as metrics-server'),
    ]),
  ];
}

function forTokenKey(tree: Tree, { move, rotation, changes, flags }: StageFacts): RolloutPhase[] {
  const reaches: ComponentName[] =
    move === 'sign' ? ['kube-apiserver', 'kube-controller-manager'] : ['kube-apiserver'];
  const nodes = nodePhases(tree, changes, { flags, rejoining: new Set(), reaches });
  const publish = once('Outside the cluster', [
    move !== 'sign' && {
      action: 'update-clients',
      text: 'If you publish the keys for OpenID Connect, publish them again',
      command: `pki export jwks${tree.clusterDir ? dirWords(tree) : ''}`,
      files: [],
    },
  ]);
  // Until a switch, the new key has signed nothing.
  if (rotation.stage === 'started') return [...nodes, ...publish];

  const until = new Date(+new Date(rotation.since) + TOKEN_REFRESH);
  const tokens = once(move === 'drop' ? 'First' : 'Before the next stage', [
    until > tree.now && {
      action: 'wait',
      until: until.toISOString(),
      text: `Wait for pods to get new tokens: one hour from the last API server's restart, so ${formatDate(until)} at the earliest. A pod that asks for longer tokens takes up to a day, and one that reads its token only once must restart`,
    },
    inCluster(
      'Legacy tokens in Secrets never refresh, nor do those from kubectl create token: make each anew, and hand it out',
      'kubectl get secrets -A --field-selector type=kubernetes.io/service-account-token',
    ),
  ]);
  return move === 'drop' ? [...tokens, ...nodes, ...publish] : [...nodes, ...tokens];
}
