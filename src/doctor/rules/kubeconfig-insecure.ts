import { shellLine } from '../../support/command-line.ts';
import { contextsOf, leafOf, sitesOf } from '../clusters.ts';
import { applyFor, changing, kubectlConfig, trustInKubeconfig } from '../fixes.ts';
import type { Rule } from '../rule.ts';

export const kubeconfigInsecure: Rule = {
  id: 'kubeconfig-insecure',
  reason: 'A client that does not verify its server hands its token and its requests to anyone.',
  defers: true,
  *check(scene) {
    const authorities = new Map(
      sitesOf(scene).flatMap(({ contexts, serverCA }) =>
        contexts.map((context) => [context, serverCA] as const),
      ),
    );
    for (const context of scene.files.flatMap(contextsOf)) {
      const { file, cluster, clusterName: name } = context;
      const ca = authorities.get(context);
      if (cluster?.['insecure-skip-tls-verify']) {
        yield {
          severity: 'warning',
          at: file,
          message: `cluster "${name}" has insecure-skip-tls-verify`,
          fix: ca
            ? trustInKubeconfig(file, name, leafOf(ca).file)
            : "put the cluster's certificate-authority in its place",
        };
      } else if (/^http:\/\//i.test(cluster?.server ?? '') && context.client) {
        const server = URL.parse(cluster!.server!)?.host ?? 'HOST:6443';
        const fix = shellLine(
          kubectlConfig(file, 'set-cluster', name, `--server=https://${server}`),
        );
        yield {
          severity: 'error',
          at: file,
          message: `cluster "${name}" is reached by plain http, over which no credential is sent`,
          fix: applyFor(scene, file) ?? changing(file, fix),
        };
      }
    }
  },
};
