export type KeyPath = readonly (string | number)[];

/** One YAML or JSON document, which can say where its values were written. */
export interface SourceDocument {
  file: string;
  value: unknown;
  /**
   * `file:line` of the value at `path`, or of the nearest value around it. The first call parses
   * the file again, so call it only for a message that is shown.
   */
  locate(path: KeyPath): string;
}

/**
 * Whose rules give a text its meaning.
 * - `pki`: YAML 1.2, for our own files. A repeated key is an error.
 * - `kubernetes`: Go's YAML 1.1, as kubectl and the kubelet read it. The last of a repeated key counts.
 * - `api-server`: the same, but a repeated key is an error, as in its configuration files and in
 *   the kubelet's drop-ins.
 */
export type Dialect = 'pki' | 'kubernetes' | 'api-server';

export function valueAt(value: unknown, path: KeyPath): unknown {
  return path.reduce((outer, step) => (outer as Record<string, unknown> | null)?.[step], value);
}
