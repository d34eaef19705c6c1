import { shellLine } from '../../support/command-line.ts';
import { listKubeContexts, firstCertificate, findClusters } from '../clusters.ts';
import { applyFixForFile, commandWithRestart, kubectlConfig, trustInKubeconfig } from '../fixes.ts';
import type { Rule } from '../rule.ts';

export const kubeconfigInsecure: Rule = {
  id: 'kubeconfig-insecure',
  reason: 'A client that does not verify its server hands its token and its requests to anyone.',
  skipsFilesWithErrors: true,
  *check(context) {
    const authorities = new Map(
      findClusters(context).flatMap(({ contexts, serverCA }) =>
        contexts.map((kubeContext) => [kubeContext, serverCA] as const),
      ),
    );
    for (const kubeContext of context.files.flatMap(listKubeContexts)) {
      const { file, cluster, clusterName: name } = kubeContext;
      const ca = authorities.get(kubeContext);
      if (cluster?.['insecure-skip-tls-verify']) {
        yield {
          severity: 'warning',
          at: file,
          message: `cluster "${name}" has insecure-skip-tls-verify`,
          fix: ca
            ? trustInKubeconfig(file, name, firstCertificate(ca).file)
            : "put the cluster's certificate-authority in its place",
        };
      } else if (/^http:\/\//i.test(cluster?.server ?? '') && kubeContext.client) {
        const server = URL.parse(cluster!.server!)?.host ?? 'HOST:6443';
        const fix = shellLine(
          kubectlConfig(file, 'set-cluster', name, `--server=https://${server}`),
        );
        yield {
          severity: 'error',
          at: file,
          message: `cluster "${name}" is reached by plain http, over which no credential is sent`,
          fix: applyFixForFile(context, file) ?? commandWithRestart(file, fix),
        };
      }
    }
  },
};
