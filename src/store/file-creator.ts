import { once } from 'node:events';
import type { Worker } from 'node:worker_threads';
import { packagePath } from '../support/package.ts';
import { createFile, type NewFile } from './create-file.ts';
import { writeFailure, writing } from './disk.ts';

/** A thread takes about as long to start as these take to create. */
const FILES_BEFORE_THREAD = 1000;
const BATCH_FILES = 100;
const MOST_BATCHES_WAITING = 4;

interface Thread {
  worker: Worker;
  /** How many more batches it will take: none until it has started, or once it has failed. */
  room: Int32Array;
  /** With its failure, if any. */
  ended: Promise<unknown>;
}

/** Creates files. Of very many, a second thread creates all that it can keep up with. */
export class FileCreator {
  #count = 0;
  #batch: NewFile[] = [];
  #thread: Thread | undefined;

  create(file: NewFile): void {
    if (++this.#count === FILES_BEFORE_THREAD) this.#thread = startThread();
    const thread = this.#thread;
    if (!thread || Atomics.load(thread.room, 0) === 0) return createHere(file);
    // Posting a view would copy all of the buffer behind it.
    const content = typeof file.content === 'string' ? file.content : new Uint8Array(file.content);
    if (this.#batch.push({ ...file, content }) < BATCH_FILES) return;
    Atomics.sub(thread.room, 0, 1);
    thread.worker.postMessage(this.#batch.splice(0));
  }

  /** Waits until every file exists. */
  async finish(): Promise<void> {
    if (!this.#thread) return;
    this.#thread.worker.postMessage(null);
    this.#batch.splice(0).forEach(createHere);
    const failure = await this.#thread.ended;
    if (failure) throw writeFailure((failure as NewFile).shownAs, failure);
  }

  /** After this, no further file appears. */
  async stop(): Promise<void> {
    await this.#thread?.worker.terminate();
  }
}

function createHere(file: NewFile): void {
  writing(file.shownAs, () => createFile(file));
}

function startThread(): Thread {
  const { Worker } = process.getBuiltinModule('node:worker_threads');
  const room = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  const worker = new Worker(packagePath('dist/bin/file-thread.js'), {
    workerData: { room, most: MOST_BATCHES_WAITING },
    // The options of a program that uses the library, such as its loaders, are not meant for it.
    execArgv: [],
    env: {},
  });
  const ended = once(worker, 'exit').then(
    () => undefined,
    (error: unknown) => error,
  );
  return { worker, room, ended };
}
