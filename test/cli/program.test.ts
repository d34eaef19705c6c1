import { describe, expect, it } from 'vitest';
import { CATALOG, commandsIn } from '../../src/cli/catalog.ts';
import { Terminal } from '../../src/cli/terminal.ts';
import { mapConcurrently } from '../../src/support/collections.ts';
import { newCluster } from '../harness/cluster.ts';
import { pki, pkiOk, tempDir } from '../harness/pki.ts';

describe('the command line', () => {
  it('has help that fits 80 columns, with an example, for each command', async () => {
    const commands = Object.keys(CATALOG).filter((name) => commandsIn(name).length === 0);
    await mapConcurrently(commands, 2, async (name) => {
      const [page, examples] = (await pkiOk([...name.split(' '), '--help'])).split('Examples:');
      expect(page).toContain(`Usage: pki ${name}`);
      expect(page.split('\n').filter((line) => line.length > 80)).toEqual([]);
      expect(examples).toContain(`pki ${name}`);
    });
    expect(await pkiOk([])).toMatch(/init +Start a cluster[^]*Exit codes/);
  });

  it.each([
    ['aply', 'did you mean "apply"'],
    ['export nod', 'did you mean "export node"'],
    ['init --workers a=b', 'did you mean "--worker"'],
    ['init --name', '--name needs a value'],
    ['init --name a --name b', 'more than once'],
    ['init --dry-run=no', 'takes no value'],
    ['init extra', 'unexpected argument "extra"'],
    ['init --worker w', 'is not NAME=ADDR'],
    ['issue user', '--out PREFIX is required'],
    ['flags', 'COMPONENT is missing'],
    ['rotate ca', 'give one of: start, switch, finish, abort'],
    ['flags kubelt', 'did you mean "kubelet"'],
    ['apply', 'start one with: pki init'],
  ])('refuses: pki %s', async (line, message) => {
    const result = await pki(line.split(' '), { cwd: tempDir() });
    expect(result).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
  });

  it('says when renew needs the --within that status was given', async () => {
    const dir = await newCluster();
    const { stdout } = await pki(['status', dir, '--within', '2y']);
    expect(stdout).toContain(`Next: pki renew ${dir} --within 2y\n`);
  });
});

describe('the terminal', () => {
  function capture(isTTY, env = {}) {
    const written = [];
    const stream = { isTTY, columns: 80, write: (text) => written.push(text) };
    return {
      terminal: new Terminal({ stdout: stream, stderr: stream, env }),
      text: () => written.join(''),
    };
  }

  it('escapes what could drive it, in text and in JSON', () => {
    const { terminal, text } = capture(true);
    terminal.line('a\x1b[2J\n\u202eb');
    terminal.json('\x9b');
    expect(text()).toBe('a\\u001b[2J\\u000a\\u202eb\n"\\u009b"\n');
  });

  it('wraps prose between words, in a terminal only', () => {
    const prose = 'word '.repeat(20).trim();
    const [narrow, piped] = [capture(true), capture(false)];
    for (const { terminal } of [narrow, piped]) terminal.paragraph(prose, ' - ');
    expect(narrow.text()).toBe(` - ${prose.slice(0, 74)}\n   ${prose.slice(75)}\n`);
    expect(piped.text()).toBe(` - ${prose}\n`);
  });

  it.each([
    [
      'paragraph',
      `${'x'.repeat(65)} 2027-01-02 16:30 UTC`,
      `${'x'.repeat(65)}\n2027-01-02 16:30 UTC\n`,
    ],
    [
      'hint',
      `${'x'.repeat(55)} run pki apply --dir 'a, b'; ${'y'.repeat(60)}`,
      `pki: hint: ${'x'.repeat(55)} run\n  pki apply --dir 'a, b';\n  ${'y'.repeat(60)}\n`,
    ],
    [
      'table',
      [['x'.repeat(70), 'one two three']],
      `${'x'.repeat(70)}  one two\n${' '.repeat(72)}three\n`,
    ],
  ])('wraps a %s without splitting a date, a command or a column', (method, input, expected) => {
    const { terminal, text } = capture(true);
    terminal[method](input);
    expect(text()).toBe(expected);
  });

  it('leaves a piped hint as it is', () => {
    const hint = 'run pki init, pki apply;  or kubectl get a,b ';
    const { terminal, text } = capture(false);
    terminal.hint(hint);
    expect(text()).toBe(`pki: hint: ${hint}\n`);
  });

  it.each([
    [true, {}, true],
    [true, { NO_COLOR: '1' }, false],
    [false, {}, false],
  ])('colours only a terminal that wants it (%s, %j)', (isTTY, env, coloured) => {
    const { terminal, text } = capture(isTTY, env);
    terminal.warn('x');
    expect(text().includes('\x1b')).toBe(coloured);
  });

  it.each([true, false])('draws progress only on long work in a terminal (%s)', async (isTTY) => {
    const { terminal, text } = capture(isTTY);
    terminal.progress('Work', 1, 4);
    expect(text()).toBe('');
    await new Promise((resolve) => setTimeout(resolve, 350));
    terminal.progress('Work', 2, 4);
    terminal.line('done');
    expect(text()).toBe(
      isTTY ? '\rWork [############------------] 2/4\x1b[K\r\x1b[Kdone\n' : 'done\n',
    );
  });
});
