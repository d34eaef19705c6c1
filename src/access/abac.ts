import * as v from 'valibot';
import { isRecord } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';
import { parseJson } from '../support/json.ts';
import { validate } from '../yaml/validate.ts';
import {
  AUTHENTICATED,
  type Grant,
  type Question,
  type AccessRule,
  type Subject,
} from './model.ts';
import { pathMatches, createRule } from './rules.ts';

const API_VERSION = 'abac.authorization.kubernetes.io/v1beta1';
const READ_VERBS = ['get', 'list', 'watch'];

const text = v.nullish(v.string(), '');
const common = {
  user: text,
  group: text,
  readonly: v.nullish(v.boolean(), false),
  namespace: text,
  resource: text,
};
const unversionedSchema = v.object(common);
const specSchema = v.object({ ...common, apiGroup: text, nonResourcePath: text });

/** One line of an ABAC policy file. */
export type AbacLine = v.InferOutput<typeof specSchema> & { place: string };

/** Whether the first line that is not blank or a comment is an ABAC policy, in either format. */
export function isAbacFile(content: string): boolean {
  const line = /^[ \t]*[^#\s].*/m.exec(content)?.[0].trim() ?? '';
  if (!line.startsWith('{')) return false;
  if (/^\{[^{]*"abac\.authorization\./.test(line)) return true;
  const value = line.length < 10_000 && parseJson(line);
  return (
    isRecord(value) && !('items' in value) && [undefined, 'Policy'].includes(value.kind as string)
  );
}

/** Reads the file as the API server does, and warns about lines that it would misread. */
export function readAbac(bytes: Buffer, file: string, warn: (text: string) => void): AbacLine[] {
  const lines = bytes.toString().split('\n');
  // After a byte order mark, a blank line or a comment reads as an empty policy of the old form.
  if (/^\uFEFF\s*(#|$)/.test(lines[0]!)) {
    warn(`${file}:1: the byte order mark makes this line allow every user everything; remove it`);
    lines[0] = '{}';
  }
  return lines.flatMap((line, index) => {
    if (/^\s*(#|$)/.test(line)) return [];
    const place = `${file}:${index + 1}`;
    const value = parseJson(line.trim());
    if (!isRecord(value)) {
      throw new PkiError('INVALID_SYNTAX', `${place}: not a JSON object`, {
        hint: 'an ABAC file has one whole policy on each line',
      });
    }
    const read = <S extends typeof unversionedSchema | typeof specSchema>(
      schema: S,
      fields: unknown,
    ) => {
      const spec = validate(schema, { value: fields, locate: () => place }, 'INVALID_MANIFEST');
      const ignored = Object.keys(fields as object).filter(
        (key) => !Object.hasOwn(schema.entries, key),
      );
      for (const key of ignored) warn(`${place}: the API server ignores the key "${key}"`);
      return spec;
    };
    if (value.apiVersion === API_VERSION && value.kind === 'Policy') {
      return { ...read(specSchema, value.spec ?? {}), place };
    }
    if (value.spec) {
      warn(`${place}: not a Policy of ${API_VERSION}, so whatever its top level omits is allowed`);
    }
    return { ...fromUnversioned(read(unversionedSchema, value)), place };
  });
}

/** In the old form, what is left out matches everything. */
function fromUnversioned(old: v.InferOutput<typeof unversionedSchema>): Omit<AbacLine, 'place'> {
  return {
    ...old,
    group: old.user || old.group ? old.group : '*',
    namespace: old.namespace || '*',
    resource: old.resource || '*',
    apiGroup: '*',
    nonResourcePath: old.namespace || old.resource ? '' : '*',
  };
}

function policySubject({ user, group }: AbacLine): Subject | undefined {
  if (user === '*' || group === '*') return { kind: 'Group', name: AUTHENTICATED };
  if (user) return { kind: 'User', name: user, ...(group && { inGroup: group }) };
  return group ? { kind: 'Group', name: group } : undefined;
}

/** The rules of a line that match the question. ABAC ignores subresources and object names. */
function matchingRules(line: AbacLine, { namespace, request }: Question): AccessRule[] {
  const matches = (pattern: string, value: string): boolean => pattern === '*' || pattern === value;
  const verbs = line.readonly ? READ_VERBS : ['*'];
  const resourceRule = createRule({
    verbs,
    apiGroups: [line.apiGroup],
    resources: [line.resource],
  });
  const pathRule = createRule({ verbs, nonResourceURLs: [line.nonResourcePath] });
  const inNamespace = matches(line.namespace, namespace);
  if (!request) {
    return [
      ...(inNamespace && line.resource ? [resourceRule] : []),
      ...(line.nonResourcePath ? [pathRule] : []),
    ];
  }
  if (line.readonly && !READ_VERBS.includes(request.verb)) return [];
  if ('path' in request) return pathMatches(line.nonResourcePath, request.path) ? [pathRule] : [];
  const isCovered =
    matches(line.apiGroup, request.group) && matches(line.resource, request.resource);
  return inNamespace && isCovered ? [resourceRule] : [];
}

export function abacGrants(lines: AbacLine[], question: Question): Grant[] {
  return lines.flatMap((line) => {
    const subject = policySubject(line);
    if (!subject) return [];
    const grant = { subject, answer: 'yes', reason: 'an ABAC policy', place: line.place } as const;
    return matchingRules(line, question).map((matched) => ({ ...grant, rule: matched }));
  });
}
