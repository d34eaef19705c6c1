/**
 * V8 13.6, in Node 24, marks the whole heap for every 64 MB of buffers unless it is told to weigh them
 * against the heap's size. On a large cluster that takes quadratic time. Call this after loading the
 * command: Node's own modules lose their code cache once a flag has changed.
 */
export function tuneGarbageCollector(): void {
  if (!process.versions.v8.startsWith('13.6.')) return;
  process
    .getBuiltinModule('node:v8')
    .setFlagsFromString('--external-memory-accounted-in-global-limit');
}
