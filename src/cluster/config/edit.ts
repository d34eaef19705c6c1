import type { YamlEdit } from '../../yaml/edit-model.ts';
import { parseDocument } from '../../yaml/read.ts';
import { CLUSTER_FILE } from '../directory.ts';
import type { Draft } from '../draft.ts';

/** Drafts cluster.yaml with the edits that `plan` gives for it, keeping its comments and style. */
export async function editClusterFile(
  draft: Draft,
  reason: string,
  plan: (written: Record<string, unknown>) => YamlEdit[],
): Promise<void> {
  const source = parseDocument(draft.readText(CLUSTER_FILE)!, draft.displayPath(CLUSTER_FILE));
  const edits = plan(source.value as Record<string, unknown>);
  const { editYaml } = await import('../../yaml/edit.ts');
  const content = await editYaml(draft.read(CLUSTER_FILE)!, source.file, 'pki', edits);
  draft.write(CLUSTER_FILE, content, reason);
}
