import { parentPort, workerData } from 'node:worker_threads';
import { createFile, type NewFile } from './create-file.ts';

// The second thread of `FileCreator`. Its first failure ends it.

const room = workerData as Int32Array;

parentPort!.on('message', (batch: NewFile[] | null) => {
  if (!batch) return parentPort!.close();
  for (const file of batch) {
    try {
      createFile(file);
    } catch (error) {
      throw Object.assign(error as Error, { displayPath: file.displayPath });
    }
  }
  Atomics.add(room, 0, 1);
});
