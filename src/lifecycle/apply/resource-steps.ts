import * as v from 'valibot';
import type { Cluster } from '../../cluster/cluster.ts';
import type { DraftChange } from '../../cluster/draft.ts';
import { unlistedNamespaces } from '../../cluster/resources/namespaces.ts';
import { documentsIn } from '../../cluster/wanted/wanted-file.ts';
import { decodeText } from '../../support/files.ts';
import { shellWord } from '../../support/text.ts';

/** What `kubectl apply -f resources/` does not do, as shell commands. */
export interface ResourceSteps {
  /** Before it: create the namespaces that it needs, unless they exist. */
  prepare: string[];
  /** After it: delete the objects that have left `resources/`, which keep their effect until then. */
  deletions: string[];
}

const objectSchema = v.object({
  kind: v.string(),
  metadata: v.object({ name: v.string(), namespace: v.optional(v.string()) }),
});

export function resourceSteps({ config, draft }: Cluster, changes: DraftChange[]): ResourceSteps {
  const manifests = changes.filter(({ path }) => path.startsWith('resources/'));
  const texts = manifests.map(({ path }) => draft.readText(path)).join('\n');
  const touched = new Set(texts.match(/(?<=^ {2}namespace: "?)[a-z0-9-]+/gm));
  const prepare = unlistedNamespaces(config)
    .filter((name) => touched.has(name))
    .map((name) => `kubectl get namespace ${name} || kubectl create namespace ${name}`);
  const before = new Set(manifests.flatMap(({ path }) => deletionsFor(draft.original(path))));
  // An object may have moved to another file.
  for (const { path } of before.size > 0 ? manifests : []) {
    for (const command of deletionsFor(draft.read(path))) before.delete(command);
  }
  return { prepare, deletions: [...before] };
}

function deletionsFor(manifest: Buffer | undefined): string[] {
  return documentsIn(manifest && decodeText(manifest)).flatMap((object) => {
    // Deleting a namespace would delete all that runs in it.
    if (!v.is(objectSchema, object) || object.kind === 'Namespace') return [];
    const { name, namespace } = object.metadata;
    const words = [object.kind.toLowerCase(), name, ...(namespace ? ['-n', namespace] : [])];
    return `kubectl delete ${words.map(shellWord).join(' ')} --ignore-not-found`;
  });
}
