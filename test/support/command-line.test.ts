import { execFileSync } from 'node:child_process';
import { expect, it } from 'vitest';
import { parseArguments } from '../../src/cli/arguments.ts';
import { CATALOG, loadCommand } from '../../src/cli/catalog.ts';
import { locationFromArguments } from '../../src/cli/cluster-location.ts';
import {
  nameArguments,
  LOCATION_KEYS,
  pkiArgv,
  pkiCommand,
} from '../../src/support/command-line.ts';

const AWKWARD = ['my cluster', "it's", '"x"', '$(id)', '`id`', 'a\nb', '~', '*', 'a;b', 'é'];

it.each(Object.keys(LOCATION_KEYS))(
  'gives %s only the parts of a place that it takes',
  async (name) => {
    const own = name in CATALOG ? name : name.split(' ').slice(0, -1).join(' ');
    const command = await loadCommand(own);
    const common = { rootfs: 'r', stateDir: 's', kubeconfig: 'k', dir: 'd' };
    for (const place of [common, { ...common, paths: ['p', 'q'], file: 'f' }]) {
      const words = pkiArgv(place, name).slice(1 + own.split(' ').length);
      const flags = words.filter((word) => word.startsWith('--')).map((word) => word.slice(2));
      expect(Object.keys(command.flags)).toEqual(expect.arrayContaining(flags));
      if (!words.includes('p')) continue;
      const read = locationFromArguments(own, command, parseArguments(own, command, words));
      expect(read.dir).toBeUndefined();
      expect(read.paths).toEqual(['history', 'undo'].includes(name) ? ['p'] : ['p', 'q']);
    }
  },
);

it('writes a line that a shell reads back word for word', () => {
  const place = { paths: AWKWARD, rootfs: AWKWARD.join('') };
  const script = `pki() { printf '%s\\0' pki "$@"; }; ${pkiCommand(place, 'renew')}`;
  const words = execFileSync('sh', ['-c', script], { encoding: 'utf8' }).split('\0').slice(0, -1);
  expect(words).toEqual(['pki', 'renew', ...AWKWARD, '--rootfs', place.rootfs]);
});

it('lets no path or name pass for a flag', async () => {
  expect(pkiCommand({ paths: ['--all'] }, 'renew')).toBe('pki renew ./--all');
  const name = 'token static rotate';
  const argv = pkiArgv({ dir: '-d' }, name, ...nameArguments('--json', 'dodo'));
  expect(parseArguments(name, await loadCommand(name), argv.slice(4))).toMatchObject({
    flags: { dir: './-d', json: false },
    operands: ['--json', 'dodo'],
  });
});
