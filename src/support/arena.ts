const [FIRST_SLAB_BYTES, LARGEST_SLAB_BYTES] = [64 * 1024, 512 * 1024 * 1024];

/**
 * Holds the thousands of small buffers that one job keeps to its end. Left in Node's pool, each would
 * keep its dead neighbours alive. And V8 marks the whole heap for every 64 MB that buffers grow by,
 * which takes quadratic time unless they grow by doubling.
 */
export class Arena {
  #slab = Buffer.alloc(0);
  #used = 0;

  /** A copy. */
  keep(bytes: Uint8Array): Buffer {
    if (this.#used + bytes.length > this.#slab.length) {
      const doubled = Math.min(2 * this.#slab.length, LARGEST_SLAB_BYTES);
      this.#slab = Buffer.alloc(Math.max(FIRST_SLAB_BYTES, doubled, bytes.length));
      this.#used = 0;
    }
    this.#slab.set(bytes, this.#used);
    return this.#slab.subarray(this.#used, (this.#used += bytes.length));
  }
}
