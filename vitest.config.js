import { defineConfig } from 'vitest/config';

const SERIAL = 'test/**/*.serial.test.ts';
const timeouts = { testTimeout: 120_000, hookTimeout: 180_000 };

export default defineConfig({
  test: {
    globalSetup: ['test/support/setup.ts'],
    projects: [
      {
        // Much of the time goes to waiting for servers, so even two cores take two files at once.
        test: {
          name: 'main',
          include: ['test/**/*.test.ts'],
          exclude: [SERIAL],
          maxWorkers: '100%',
          ...timeouts,
        },
      },
      {
        test: {
          name: 'alone',
          include: [SERIAL],
          fileParallelism: false,
          sequence: { groupOrder: 1 },
          ...timeouts,
        },
      },
    ],
  },
});
