import { getOrAdd } from './collections.ts';

/** `compute`, run once for each object and only when first asked. */
export function memoized<K extends object, V>(compute: (key: K) => V): (key: K) => V {
  const results = new WeakMap<K, V>();
  return (key) => {
    if (!results.has(key)) results.set(key, compute(key));
    return results.get(key) as V;
  };
}

const MOST_RECENT = 64;

/** `compute`, run once for a value that keeps coming, as the dates of a batch of certificates do. */
export function memoizedRecent<V>(compute: (key: number) => V): (key: number) => V {
  const results = new Map<number, V>();
  return (key) => {
    if (results.size > MOST_RECENT) results.clear();
    return getOrAdd(results, key, () => compute(key));
  };
}
