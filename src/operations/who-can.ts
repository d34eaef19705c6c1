import {
  consultedBuiltInVersion,
  createDecider,
  grantsFor,
  toQuestion,
} from '../access/authorize.ts';
import { type HeldCredential, listAcceptedCredentials } from '../access/held-credentials.ts';
import type { AccessRequest, Grant, Subject } from '../access/model.ts';
import { parseAccessRequest, type AccessRequestOptions } from '../access/request.ts';
import { ApiServerSetup, type ApiServerOptions } from '../access/api-server-setup.ts';
import { describeSubject } from '../access/subjects.ts';
import { groupBy } from '../support/collections.ts';

export interface WhoCanOptions extends AccessRequestOptions, ApiServerOptions {}

export interface AllowedSubject extends Subject {
  answer: Grant['answer'];
  /** Each grant that allows it or, for `unknown`, that might. */
  grants: Grant[];
}

export interface CoveredCredential extends HeldCredential {
  answer: Grant['answer'];
  /** The subject through which it is allowed. */
  subject: Subject;
}

export interface WhoCanResult {
  request: AccessRequest;
  subjects: AllowedSubject[];
  /** The cluster's unexpired credentials that the subjects cover; absent if no cluster was found. */
  credentials?: CoveredCredential[];
  /** The folder whose API server was asked about. */
  cluster?: string;
  /** The release of Kubernetes whose built-in roles and bindings the answer rests on, if it does. */
  builtInVersion?: string;
  warnings: string[];
}

/**
 * The subjects whom the API server would allow a request, and the credentials that they cover.
 *
 * @example
 * const { subjects } = await whoCan({ verb: 'get', resource: 'secrets', policy: ['rbac.json'] });
 */
export async function whoCan(options: WhoCanOptions): Promise<WhoCanResult> {
  const setting = await ApiServerSetup.load(options);
  const { policy, modes } = setting.authorization;
  const { warnings } = policy;
  const request = parseAccessRequest(options, { policy, warnings });
  const grants = grantsFor(policy, modes, toQuestion(request));

  const subjects = [...groupBy(grants, ({ subject }) => describeSubject(subject))]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, own]): AllowedSubject => {
      const certain = own.filter(({ answer }) => answer === 'yes');
      const deciding = certain.length > 0 ? certain : own;
      return { ...own[0]!.subject, answer: deciding[0]!.answer, grants: deciding };
    });

  const decide = createDecider(grants);
  const credentials = (await listAcceptedCredentials(setting, warnings))?.flatMap((credential) => {
    const [grant] = decide(credential).grants;
    return grant ? { ...credential, answer: grant.answer, subject: grant.subject } : [];
  });
  const builtInVersion = consultedBuiltInVersion(policy, modes, toQuestion(request));
  return { request, subjects, credentials, builtInVersion, cluster: setting.server?.dir, warnings };
}
