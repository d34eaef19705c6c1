import type { FoundCertificate } from '../../inventory/model.ts';
import type { ComponentName } from '../../kubernetes/components.ts';
import { componentsUsingAuthorities } from '../../kubernetes/file-flags.ts';
import { applicableActions } from '../../rollout/actions.ts';
import type { RolloutFacts } from '../../rollout/facts.ts';
import type { Rollout, RolloutAction } from '../../rollout/model.ts';
import { planRollout } from '../../rollout/plan.ts';
import { pkiCommand } from '../../support/command-line.ts';
import { HOUR } from '../../support/duration.ts';
import type { TreeWrite } from '../reissue/changed-files.ts';
import {
  changedClusterInfo,
  clusterActions,
  updateClientActions,
  treeLocation,
} from '../reissue/rollout.ts';
import type { Tree } from '../reissue/tree.ts';
import { mayInvalidateTokens } from './ca/choice.ts';
import type { FlagChange } from './files.ts';
import { stageNodeFacts, unknownNodeActions } from './node-facts.ts';
import type { Rotation } from './state.ts';
import { servesAs } from '../../kubernetes/trust-domains.ts';

/** What a stage does: trusts a second key, changes which one signs, or drops the other. */
export type StageMove = 'trust' | 'sign' | 'drop';

export interface StageFacts {
  move: StageMove;
  /** The state after the stage. For `drop`, which ends the rotation, the state before it. */
  rotation: Rotation;
  changes: TreeWrite[];
  flags: FlagChange[];
  /** The certificates that were left to their kubelets. */
  rotating: FoundCertificate[];
}

type OnceActions = NonNullable<RolloutFacts['once']>;

/** A kubelet replaces a pod's token at 80% of its life, which is an hour unless the pod asks for more. */
const TOKEN_REFRESH = HOUR;

/** All that a stage asks of the cluster. */
export function stageRollout(tree: Tree, stage: StageFacts): Rollout {
  const isCA = stage.rotation.kind === 'ca';
  const nodes = stageNodeFacts(tree, stage);
  const once = {
    ...(isCA ? authorityActions(tree, stage) : tokenKeyActions(tree, stage)),
    'unknown-nodes': unknownNodeActions(tree, nodes, affectedComponents(stage), stage.flags),
  };
  return planRollout({ location: treeLocation(tree), nodes, once, isRotation: true });
}

function affectedComponents({ rotation, move }: StageFacts): ComponentName[] {
  if (rotation.kind === 'ca')
    return componentsUsingAuthorities(...rotation.keys.flatMap(({ authorities }) => authorities));
  return move === 'sign' ? ['kube-apiserver', 'kube-controller-manager'] : ['kube-apiserver'];
}

function authorityActions(tree: Tree, stage: StageFacts): OnceActions {
  const { move, rotation, changes, rotating } = stage;
  const roles = rotation.keys.flatMap(({ authorities }) => authorities);
  const [isCluster, isFrontProxy] = [servesAs(roles, 'cluster'), roles.includes('front-proxy')];
  const trusted = move === 'drop' ? 'the remaining CA alone' : 'both CAs';
  const changesTrust = move !== 'sign';
  const first = applicableActions(
    move !== 'drop' &&
      rotation.stage !== 'reverted' &&
      mayInvalidateTokens(tree, rotation) && {
        action: 'manual',
        code: 'check-token-key',
        text: `Nothing here says which key signs service-account tokens. If the API server's --service-account-signing-key-file is a CA's or a certificate's key, switch voids every token: abort, and first separate that key with: ${pkiCommand(treeLocation(tree), 'rotate sa start', '--key', 'FILE')}`,
      },
  );
  const clients = applicableActions(
    updateClientActions(tree, changes),
    rotating.length > 0 && {
      action: 'manual',
      code: 'renew-kubelets',
      text: 'These are left to their kubelets, which may take months to renew them. To move them now, renew them, copy them to their nodes and restart the kubelets',
      command: pkiCommand(treeLocation(tree), 'renew'),
      files: rotating.map(({ copies }) => copies[0]!.file.path),
    },
    isCluster &&
      !tree.clusterDir && {
        action: 'manual',
        code: changesTrust ? 'trust-elsewhere' : 'move-other-holders',
        text: changesTrust
          ? `Give ${trusted} to every node and kubeconfig that is not among the PATHs, self-rotating kubelets too (ca.crt and kubelet.conf). Never start a second rotation there`
          : `Move the kubelets and users that are not among the PATHs: bring their files here, and add them as PATHs to: ${pkiCommand(treeLocation(tree), 'renew')}`,
      },
  );
  const cluster = applicableActions(
    clusterActions(tree, changes),
    isCluster &&
      changesTrust &&
      !changedClusterInfo(tree, changes) && {
        action: 'manual',
        code: 'publish-cluster-info',
        text: `If nodes join by bootstrap token, put ${trusted} in the kubeconfig of the ConfigMap cluster-info. The controller manager signs it again`,
        listCommand: 'kubectl -n kube-public get configmap cluster-info -o yaml',
      },
    isCluster &&
      changesTrust && {
        action: 'manual',
        code: 'update-ca-bundles',
        text: `Put ${trusted} in each caBundle that holds this CA: webhooks, APIServices and CRD conversions`,
        listCommand:
          'kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations,apiservices,crds -o yaml | pki inspect -',
      },
    isCluster &&
      !changesTrust && {
        action: 'manual',
        code: 'reissue-signed-requests',
        text: 'Reissue what the cluster signed by CertificateSigningRequest: for webhooks, kubelet servers and users',
        listCommand: 'kubectl get csr',
      },
    isCluster &&
      move === 'trust' && {
        action: 'manual',
        code: 'restart-pods',
        text: 'Once the kube-root-ca.crt ConfigMaps hold both CAs, restart every pod that calls the API server, kube-proxy and CoreDNS too',
        listCommand: 'kubectl get daemonsets,deployments,statefulsets -A',
      },
    // The API server never removes a client CA from this ConfigMap, but recreates it if it is
    // deleted.
    move === 'drop' &&
      (isCluster || isFrontProxy) && {
        action: 'delete-object',
        object: {
          kind: 'ConfigMap',
          name: 'extension-apiserver-authentication',
          namespace: 'kube-system',
        },
      },
    changesTrust &&
      isFrontProxy && {
        action: 'manual',
        code: 'restart-aggregated-servers',
        text: 'Restart aggregated API servers, such as metrics-server',
      },
  );
  return { first, clients, cluster };
}

function tokenKeyActions(tree: Tree, { move, rotation, changes }: StageFacts): OnceActions {
  const clients = applicableActions(
    move !== 'sign' && {
      action: 'manual',
      code: 'publish-jwks',
      text: 'If you publish the keys for OpenID Connect, publish them again',
      command: tree.clusterDir && pkiCommand(treeLocation(tree), 'export jwks'),
    },
  );
  const cluster = clusterActions(tree, changes);
  // Until a switch, the new key has signed nothing.
  if (rotation.stage === 'started') return { clients, cluster };

  const until = new Date(+new Date(rotation.since) + TOKEN_REFRESH);
  const tokens: RolloutAction[] = applicableActions(
    until > tree.now && { action: 'wait', reason: 'token-refresh', until: until.toISOString() },
    {
      action: 'manual',
      code: 'replace-legacy-tokens',
      text: 'Legacy tokens in Secrets never refresh, nor do those from kubectl create token: make each anew, and hand it out',
      listCommand:
        'kubectl get secrets -A --field-selector type=kubernetes.io/service-account-token',
    },
  );
  return { clients, cluster, [move === 'drop' ? 'first' : 'last']: tokens };
}
