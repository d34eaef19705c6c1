import { type JsonSchema, toJsonSchema } from '@valibot/to-json-schema';
import * as v from 'valibot';
import { clusterSchema } from './schema.ts';

/** The JSON Schema of cluster.yaml, for editors. Only the build loads this module. */
export function clusterJsonSchema(): JsonSchema {
  const titled = v.pipe(clusterSchema, v.title('cluster.yaml of kube-pki'));
  return toJsonSchema(titled, {
    // Checks in code have no JSON form, so this schema accepts more than the program does.
    errorMode: 'ignore',
    overrideAction: ({ valibotAction, jsonSchema }) =>
      'metadata' in valibotAction
        ? { ...jsonSchema, ...(valibotAction.metadata as object) }
        : undefined,
  });
}
