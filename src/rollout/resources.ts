import * as v from 'valibot';
import { parseDocumentsOrNone } from '../cluster/wanted/wanted-file.ts';
import type { FileChange } from '../store/changes.ts';
import { decodeText } from '../support/files.ts';
import { applicableActions } from './actions.ts';
import type { ObjectReference, RolloutAction } from './model.ts';

export interface ResourceFacts {
  /** A cluster folder's `resources/`, as commands name it. */
  folder: string;
  changes: Pick<FileChange, 'content' | 'expected'>[];
  /** The namespaces that objects are in, and that no manifest creates. */
  unlistedNamespaces: string[];
  /** For kubectl, where the user's own would have no rights yet. */
  kubeconfig?: string;
}

const objectSchema = v.object({
  kind: v.string(),
  metadata: v.object({ name: v.string(), namespace: v.optional(v.string()) }),
});

const asText = (content: FileChange['expected']): string =>
  typeof content === 'string' ? content : content ? decodeText(Buffer.from(content)) : '';

/** What brings the cluster's objects in line with the changed manifests. */
export function resourceActions(facts: ResourceFacts): RolloutAction[] {
  const { folder, changes, unlistedNamespaces, kubeconfig } = facts;
  const after = changes.map(({ content }) => asText(content));
  const touched = new Set(after.join('\n').match(/(?<=^ {2}namespace: "?)[a-z0-9-]+/gm));
  const dropped = new Map(changes.flatMap(({ expected }) => listManifestObjects(asText(expected))));
  // An object may have moved to another file.
  if (dropped.size > 0) for (const [id] of after.flatMap(listManifestObjects)) dropped.delete(id);
  const written = after.filter((text) => text !== '');
  return applicableActions(
    unlistedNamespaces
      .filter((name) => touched.has(name))
      .map((name) => ({ action: 'ensure-namespace', name, kubeconfig })),
    written.length > 0 && { action: 'apply-manifests', paths: [folder], kubeconfig },
    Array.from(dropped.values(), (object) => ({ action: 'delete-object', object })),
    changes.some(({ content, expected }) => hasSecret(content) && hasSecret(expected)) && {
      action: 'manual',
      code: 'restart-pods',
      text: 'Restart the pods that mount the changed Secrets',
    },
  );
}

const hasSecret = (content: FileChange['expected']): boolean =>
  /^kind: Secret$/m.test(asText(content));

function listManifestObjects(manifest: string): [id: string, object: ObjectReference][] {
  return parseDocumentsOrNone(manifest || undefined).flatMap(
    (value): [string, ObjectReference][] => {
      // Deleting a namespace would delete all that runs in it.
      if (!v.is(objectSchema, value) || value.kind === 'Namespace') return [];
      const { name, namespace } = value.metadata;
      const object = { kind: value.kind, name, namespace };
      return [[JSON.stringify(object), object]];
    },
  );
}
