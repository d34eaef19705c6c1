import { defineConfig } from 'vitest/config';

// A test file's name gives its tier. docs/architecture.md says what belongs in each.
const [SLOW, REAL, SERIAL] = ['slow', 'real', 'serial'].map((tier) => `test/**/*.${tier}.test.ts`);

// Much of the time goes to waiting for servers, so even two cores take two files at once.
const common = { maxWorkers: '100%', testTimeout: 120_000, hookTimeout: 180_000 };
const withPrograms = { ...common, globalSetup: ['test/harness/install-programs.ts'] };

const tiers = {
  unit: {
    ...common,
    include: ['test/**/*.test.ts'],
    exclude: [SLOW, REAL, SERIAL],
    env: { TEST_TIER: 'unit' },
  },
  slow: { ...common, include: [SLOW] },
  real: { ...withPrograms, include: [REAL] },
  serial: {
    ...withPrograms,
    include: [SERIAL],
    fileParallelism: false,
    sequence: { groupOrder: 1 },
  },
};

export default defineConfig({
  test: {
    globalSetup: ['test/harness/bundle-program.ts'],
    projects: Object.entries(tiers).map(([name, test]) => ({ test: { name, ...test } })),
  },
});
