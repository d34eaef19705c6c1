import { getOrAdd } from './collections.ts';

/** Caches the result of `compute` for each object. */
export function memoized<K extends object, V>(compute: (key: K) => V): (key: K) => V {
  const results = new WeakMap<K, V>();
  return (key) => {
    if (!results.has(key)) results.set(key, compute(key));
    return results.get(key) as V;
  };
}

const MAX_CACHED_RESULTS = 64;

/** Caches recent results, for values that repeat, such as the dates in a batch of certificates. */
export function memoizedRecent<V>(compute: (key: number) => V): (key: number) => V {
  const results = new Map<number, V>();
  return (key) => {
    if (results.size > MAX_CACHED_RESULTS) results.clear();
    return getOrAdd(results, key, () => compute(key));
  };
}
