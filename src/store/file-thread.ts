import { existsSync } from 'node:fs';
import { parentPort, workerData } from 'node:worker_threads';
import { createFile, type NewFile } from './create-file.ts';

// The second thread of `FileCreator`. Its first failure ends it.

const { freeSlots, lockFile } = workerData as { freeSlots: Int32Array; lockFile?: string };

parentPort!.on('message', (batch: NewFile[] | null) => {
  if (!batch) return parentPort!.close();
  for (const file of batch) {
    // The main thread reports a lost lock.
    if (lockFile !== undefined && !existsSync(lockFile)) return;
    try {
      createFile(file);
    } catch (error) {
      throw Object.assign(error as Error, { displayPath: file.displayPath });
    }
  }
  Atomics.add(freeSlots, 0, 1);
});
