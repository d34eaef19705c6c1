import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { BootstrapSecret } from '../tokens/bootstrap.ts';
import { readAuthorizationModes, readAuthenticators, type ServerFlags } from './api-server.ts';
import { authenticate } from './authenticate.ts';
import { type AuthorizationMode, authorize } from './authorize.ts';
import { restoredObjectWarnings } from './built-in.ts';
import type { Credential } from './credential.ts';
import { findServer, type FoundServer, type ServerLocation } from './find-server.ts';
import { impersonate } from './impersonation.ts';
import { hasRbac, loadGivenPolicy, loadPolicy, type AccessPolicy } from './policy.ts';
import type { Verdict } from './verdict.ts';
import type { Abortable } from '../support/abort.ts';
import { abridge } from '../support/text.ts';
import { option } from '../support/wording.ts';

/**
 * Where to find the API server's setup. An option that is named after a flag overrides that flag.
 */
export interface ApiServerOptions extends ServerLocation, Abortable {
  /** Manifests, kubectl's output, ABAC files, or folders of them. Default: the folder's `resources/`. */
  policy?: string[];
  /** Such as `Node,RBAC`. */
  authorizationMode?: string;
  clientCaFile?: string;
  tokenAuthFile?: string;
  serviceAccountKeyFiles?: string[];
  now?: Date;
}

export interface Authorization {
  policy: AccessPolicy;
  modes: AuthorizationMode[];
}

/** All that is known of one API server. Each file is read only when a question needs it. */
export class ApiServerSetup {
  readonly now: Date;
  readonly rootfs: string | undefined;
  readonly server: FoundServer | undefined;
  readonly flags: ServerFlags;
  readonly #options: ApiServerOptions;
  #authorization: Authorization | undefined;

  /** If no folder is given, the cluster folder that contains `credentialFile` is used. */
  static async load(options: ApiServerOptions, credentialFile?: string): Promise<ApiServerSetup> {
    return new ApiServerSetup(options, await findServer(options, credentialFile));
  }

  private constructor(options: ApiServerOptions, found: FoundServer | undefined) {
    const given: Record<string, string | string[] | undefined> = {
      'authorization-mode': options.authorizationMode,
      'client-ca-file': options.clientCaFile,
      'token-auth-file': options.tokenAuthFile,
      'service-account-key-file': options.serviceAccountKeyFiles,
    };
    this.#options = options;
    this.now = options.now ?? new Date();
    this.rootfs = options.rootfs;
    this.server = found;
    this.flags = {
      isComplete: found?.isComplete ?? false,
      get(name) {
        const values = [given[name] ?? []].flat();
        return values.length > 0 ? values : found?.get(name);
      },
    };
  }

  get authorization(): Authorization {
    return (this.#authorization ??= this.#readAuthorization());
  }

  bootstrapSecrets(): BootstrapSecret[] {
    const supplied = this.#options.policy?.length ? this.authorization.policy.bootstrapSecrets : [];
    return [...loadPolicy(this.#existingClusterPaths('tokens')).bootstrapSecrets, ...supplied];
  }

  /**
   * Authenticates a request with `credential`. Without `path`, the request is for an API object.
   */
  async identify(credential: Credential, path?: string): Promise<Verdict> {
    const server = await readAuthenticators(this.flags, {
      forTokens: credential.token !== undefined,
    });
    const bootstrapSecrets = (): BootstrapSecret[] => this.bootstrapSecrets();
    const verdict = authenticate(credential, { server, bootstrapSecrets, now: this.now, path });
    const unread = abridge(this.server?.unknownSettings ?? []);
    if (unread && verdict.status === 'accepted')
      verdict.assumptions.push(`the API server's unknown settings allow it: ${unread}`);
    if (verdict.status !== 'accepted' || !credential.impersonates) return verdict;
    const { policy, modes } = this.authorization;
    return impersonate(verdict, credential.impersonates, (identity, request) =>
      authorize(policy, modes, identity, request),
    );
  }

  #existingClusterPaths(name: string): string[] {
    return this.server?.isClusterFolder
      ? [join(this.server.dir, name)].filter((path) => existsSync(path))
      : [];
  }

  #readAuthorization(): Authorization {
    const { policy: paths = [], authorizationMode, dir } = this.#options;
    const policy =
      paths.length > 0
        ? loadGivenPolicy(paths)
        : loadPolicy(this.#existingClusterPaths('resources'));
    const configured = readAuthorizationModes(this.flags);
    let modes = configured ?? ['Node', 'RBAC'];
    if (!configured && this.server?.unknownSettings?.length) {
      const advice = `give ${option('authorizationMode')}`;
      policy.warnings.push(`the authorization mode is unknown, and taken for Node,RBAC: ${advice}`);
    }
    // Someone who supplies an ABAC file wants it used, even if a nearby cluster folder has no ABAC
    // mode.
    if (policy.abac && !modes.includes('ABAC')) {
      if (authorizationMode ?? (configured && dir)) {
        policy.warnings.push(
          `the ABAC policy is ignored: the authorization mode is ${modes.join(',')}`,
        );
      } else modes = hasRbac(policy) ? [...modes, 'ABAC'] : ['ABAC'];
    }
    if (!policy.abac && modes.includes('ABAC')) {
      const { abac, warnings } = loadPolicy(
        this.flags.get('authorization-policy-file')?.slice(-1) ?? [],
      );
      policy.abac = abac;
      policy.warnings.push(...warnings);
    }
    if (modes.includes('RBAC')) policy.warnings.push(...restoredObjectWarnings(policy));
    return { policy, modes };
  }
}
