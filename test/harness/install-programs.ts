import { howToGet, installPrograms } from '../../scripts/programs.js';

export default async function setup() {
  const missing = installPrograms();
  const advice = howToGet(missing).join('\n  ');
  if (missing.length > 0 && process.env.CI) throw new Error(`missing programs:\n  ${advice}`);
  return () => {
    if (missing.length > 0) console.warn(`Skipped the tests that need:\n  ${advice}`);
  };
}
