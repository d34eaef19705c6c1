import { once } from 'node:events';
import type { Worker } from 'node:worker_threads';
import { packagePath } from '../support/package.ts';
import { createFile, type NewFile } from './create-file.ts';
import { toWriteError, writing } from './disk.ts';
import { assertLockHeld, currentLockFile } from './held-lock.ts';

/** Fewer files than this are created in about the time that a thread takes to start. */
const MIN_FILES_FOR_THREAD = 1500;
const BATCH_FILES = 100;
const MAX_QUEUED_BATCHES = 8;

interface Thread {
  worker: Worker;
  /** How many more batches it will take. */
  freeSlots: Int32Array;
  /** Resolves when the thread exits, with its error if it failed. */
  ended: Promise<unknown>;
}

/** Creates files. When there are very many, a second thread creates as many as it can. */
export class FileCreator {
  readonly #batch: NewFile[] = [];
  readonly #thread: Thread | undefined;

  constructor(expectedFiles: number) {
    this.#thread = expectedFiles >= MIN_FILES_FOR_THREAD ? startThread() : undefined;
  }

  create(file: NewFile): void {
    const thread = this.#thread;
    if (!thread || Atomics.load(thread.freeSlots, 0) === 0) return createOnThisThread(file);
    // Posting a view would copy all of the buffer behind it.
    const content = typeof file.content === 'string' ? file.content : new Uint8Array(file.content);
    if (this.#batch.push({ ...file, content }) < BATCH_FILES) return;
    Atomics.sub(thread.freeSlots, 0, 1);
    thread.worker.postMessage(this.#batch.splice(0));
  }

  /** Waits until every file exists. */
  async finish(): Promise<void> {
    if (!this.#thread) return;
    this.#thread.worker.postMessage(null);
    this.#batch.splice(0).forEach(createOnThisThread);
    const failure = await this.#thread.ended;
    assertLockHeld();
    if (failure) throw toWriteError((failure as NewFile).displayPath, failure);
  }

  /** After this, no further file appears. */
  async stop(): Promise<void> {
    await this.#thread?.worker.terminate();
  }
}

function createOnThisThread(file: NewFile): void {
  assertLockHeld();
  writing(file.displayPath, () => createFile(file));
}

function startThread(): Thread {
  const { Worker } = process.getBuiltinModule('node:worker_threads');
  const freeSlots = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT)).fill(
    MAX_QUEUED_BATCHES,
  );
  const worker = new Worker(packagePath('dist/bin/file-thread.js'), {
    workerData: { freeSlots, lockFile: currentLockFile() },
    // The thread must not inherit Node options, such as loaders, from a program that uses the
    // library.
    execArgv: [],
    env: {},
  });
  const ended = once(worker, 'exit').then(
    () => undefined,
    (error: unknown) => error,
  );
  return { worker, freeSlots, ended };
}
