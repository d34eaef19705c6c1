import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Arena } from '../../src/support/arena.ts';

test('what an arena keeps stays as it was, across slabs and whatever becomes of the original', () => {
  const size = fc.oneof(fc.nat(3000), fc.constantFrom(65_535, 65_536, 65_537, 300_000));
  fc.assert(
    fc.property(fc.array(size, { maxLength: 30 }), (sizes) => {
      const arena = new Arena();
      const kept = sizes.map((length, i) => {
        const original = Buffer.alloc(length, i + 1);
        const copy = arena.keep(original);
        original.fill(0);
        return copy;
      });
      expect(kept.filter((copy, i) => !copy.equals(Buffer.alloc(sizes[i], i + 1)))).toEqual([]);
    }),
    { seed: 1, numRuns: 50 },
  );
});
