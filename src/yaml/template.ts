import { getOrAdd, isRecord } from '../support/collections.ts';
import { readText } from '../support/files.ts';
import { packagePath } from '../support/package.ts';
import { parseDocuments } from './read.ts';

const templates = new Map<string, unknown[]>();

/**
 * The documents of `templates/NAME`, with each value that is exactly `${key}` replaced by
 * `values[key]`. Values enter as data, so no text can change the structure around it.
 */
export function fillTemplate(name: string, values: Record<string, unknown>): unknown[] {
  const fill = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(fill);
    if (isRecord(value)) {
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, fill(item)]));
    }
    const key = typeof value === 'string' ? /^\$\{(\w+)\}$/.exec(value)?.[1] : undefined;
    if (key === undefined) return value;
    if (!Object.hasOwn(values, key)) throw new Error(`templates/${name} needs a value for ${key}`);
    return values[key];
  };
  const path = packagePath(`templates/${name}`);
  const load = (): unknown[] => parseDocuments(readText(path), path).map(({ value }) => value);
  return getOrAdd(templates, name, load).map(fill);
}
