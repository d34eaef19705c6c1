import { embed } from '../../kubeconfig/write.ts';
import { fillTemplate } from '../../yaml/template.ts';
import { renderYaml } from '../../yaml/write.ts';
import type { Authority } from '../authorities.ts';
import type { Cluster } from '../cluster.ts';
import type { Draft } from '../draft.ts';
import { PUBLIC_MODE } from '../layout.ts';
import { serverSecretName, type ServerConfig, serverId } from '../config/schema/servers.ts';
import { endpointHost } from '../config/values.ts';
import { preserveLayout, type WantedFile } from '../wanted/wanted-file.ts';

/** The path of a server's certificate and key, without the extension. */
export const serverStem = (server: ServerConfig): string => `servers/${serverId(server)}`;

export function serverHosts(server: ServerConfig, dnsDomain: string): string[] {
  const service = `${serverId(server)}.svc`;
  return [
    ...(server.namespace ? [service, `${service}.${dnsDomain}`] : []),
    ...(server.url ? [endpointHost(server.url)] : []),
    ...server.extraSANs,
  ];
}

/** Each server's Secret, from its drafted pair, and the objects that carry its `caBundle`. */
export function serverResources({ config, draft }: Cluster, ca: Authority): WantedFile[] {
  const caBundle = embed(ca.serverTrust);
  const manifest = (name: string, objects: unknown[], mode?: number): WantedFile[] => {
    if (objects.length === 0) return [];
    const path = `resources/${name}`;
    return [{ path, content: preserveLayout(draft, path, renderYaml(...objects)), mode }];
  };
  return config.servers.flatMap((server) => {
    const id = serverId(server);
    return [
      ...manifest(`server-${id}.secret.yaml`, secretObjects(draft, server, caBundle)),
      // This name sorts last, because a webhook that is not yet running could block the other
      // files.
      ...manifest(`webhooks-${id}.yaml`, registrationObjects(server, caBundle), PUBLIC_MODE),
    ];
  });
}

function secretObjects(draft: Draft, server: ServerConfig, caBundle: string): unknown[] {
  const { namespace } = server;
  const [certificate, key] = ['crt', 'key'].map((extension) =>
    draft.read(`${serverStem(server)}.${extension}`),
  );
  // An outside CA may not have signed the certificate yet.
  if (!namespace || !certificate || !key) return [];
  return fillTemplate('resources/server-secret.yaml', {
    name: serverSecretName(server),
    namespace,
    certificate: embed(certificate),
    key: embed(key),
    caBundle,
  });
}

function registrationObjects(server: ServerConfig, caBundle: string): unknown[] {
  const { name, namespace, port, url } = server;
  const service = { name, namespace, port };
  const configuration = (kind: string, hooks: ServerConfig['validatingWebhooks']): unknown[] => {
    if (hooks.length === 0) return [];
    const webhooks = hooks.map(({ path, ...hook }) => {
      const target = url
        ? { url: path ? url.replace(/\/$/, '') + path : url }
        : { service: { ...service, path } };
      return { ...hook, clientConfig: { ...target, caBundle } };
    });
    return fillTemplate('resources/webhooks.yaml', { kind, name: serverId(server), webhooks });
  };
  return [
    ...server.apiServices.flatMap((api) =>
      fillTemplate('resources/api-service.yaml', {
        name: `${api.version}.${api.group}`,
        spec: { ...api, service, caBundle },
      }),
    ),
    ...configuration('MutatingWebhookConfiguration', server.mutatingWebhooks),
    ...configuration('ValidatingWebhookConfiguration', server.validatingWebhooks),
  ];
}
