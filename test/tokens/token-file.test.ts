import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { readPasswordFile } from '../../src/tokens/password-file.ts';
import {
  editTokenFile,
  detectSecretsFileKind,
  parseTokenFile,
  readTokenFile,
  renderTokenFile,
} from '../../src/tokens/token-file.ts';

const A = 'a'.repeat(32);
const B = 'b'.repeat(32);
const RUNS = { seed: 5, numRuns: 300 };
const plain = ({ token, user, uid, groups }) => ({ token, user, uid, groups });
const rowsOf = (content) => parseTokenFile(content, 'token.csv').rows.map(plain);

const word = fc.string({
  unit: fc.constantFrom('a', 'é', '中', ' ', '"', '#', '\\', '\n', ','),
  minLength: 1,
  maxLength: 6,
});
const anyRow = fc.record({
  token: word,
  user: word,
  uid: word,
  groups: fc.array(
    word.filter((group) => !group.includes(',')),
    { maxLength: 3 },
  ),
});

describe('reading token.csv', () => {
  it.each([
    ['bom', 1, false, `\uFEFF${A},u,1\n`],
    ['comment', 2, false, `${A},u,1\n#${B},v,2\n`],
    ['short-comment', 1, true, `# people\n${A},u,1\n`],
    ['header', 1, false, `token,user,uid\n${A},u,1\n`],
    ['spaces', 1, false, `${A}, u,1\n`],
    ['spaces', 1, false, `${A},u,1,"a, b"\n`],
    ['unquoted-groups', 1, false, `${A},u,1,a,b\n`],
    ['empty-group', 1, false, `${A},u,1,\n`],
    ['empty-token', 1, false, `,u,1\n`],
    ['empty-user', 1, false, `${A},,1\n`],
    ['duplicate', 1, false, `${A},u,1\n${A},v,2\n`],
    ['weak-token', 1, false, `secret,u,1\n`],
    ['too-few-columns', 4, true, `${A},"u\nv",1\r\n\r\n${B},v\n`],
    ['blank-line', 2, true, `${A},u,1\n \n`],
    ['bad-quote', 3, true, `${A},u,1\n\n${B},v,2, "a,b"\n`],
    ['bad-quote', 1, true, `${A},u,1,"a\n${B},v,2\n`],
    ['separator', 1, true, `${A};u;1\n`],
    ['separator', 2, true, `${A},u,1\n${B}\tv\t2\t"a,b"\n`],
    ['lone-cr', 1, false, `${A},u,1\r${B},v,2\r`],
    ['lone-cr', 1, true, `${A},u,1,"a,b"\r${B},v,2\r`],
    ['utf-16', 1, true, Buffer.from(`\uFEFF${A},u,1\n`, 'utf16le')],
  ])('reports %s on line %i, without the token', (kind, line, fatal, content) => {
    const { traps } = parseTokenFile(content, 'token.csv');
    expect(traps).toMatchObject([{ kind, line, fatal }]);
    expect(JSON.stringify(traps)).not.toMatch(/aaaa|bbbb|secret/);
  });

  it('finds nothing wrong with CRLF, empty lines or a missing last line ending', () => {
    const { rows, traps } = parseTokenFile(`\r\n${A},u,1,"a,b"\r\n\n${B},v,2`, 'token.csv');
    expect(traps).toEqual([]);
    expect(rows).toMatchObject([
      { token: A, user: 'u', uid: '1', groups: ['a', 'b'], line: 2 },
      { token: B, user: 'v', uid: '2', groups: [], line: 4 },
    ]);
  });

  it('names the line of a fatal fault', () => {
    expect(() => readTokenFile(`${A},u,1\n${B},v\n`, 'token.csv')).toThrow(
      'token.csv:2: a row of under three columns',
    );
  });

  it('will not edit rows that the API server reads as one', () => {
    expect(() => readTokenFile(`${A},u,1\r${B},v,2\r`, 'f')).toThrow('a carriage return alone');
  });

  it('refuses a file of more rows than any cluster has', () => {
    expect(() => rowsOf('t,u,1\n'.repeat(200_001))).toThrow(
      'token.csv: over the limit of 200000 rows',
    );
  });

  it('places every row of any input inside the file, in order', () => {
    const text = fc.string({ unit: fc.constantFrom(...'a,,,"\n\r\0é# '), maxLength: 40 });
    fc.assert(
      fc.property(text, (content) => {
        const { rows, bytes } = parseTokenFile(content, 'token.csv');
        for (const row of rows) {
          expect(rowsOf(bytes.subarray(row.start, row.end))).toEqual([plain(row)]);
        }
      }),
      { ...RUNS, numRuns: 3000 },
    );
  });

  it.each([
    ['token.csv', 'short,u,1\n', 'tokens'],
    ['known', `${A},u,1\n`, 'tokens'],
    ['basic_auth.csv', `${A},admin,admin\n`, 'passwords'],
    ['users.csv', 'hunter2,dodo,1\n', 'passwords'],
    ['static', 'hunter2,admin,admin,system:masters\n', 'passwords'],
    ['prices.csv', 'pear,green,3\n', undefined],
    ['notes.txt', 'Dear all,\nred, green, blue\nBye\n', undefined],
  ])('takes %s for what it is', (name, content, kind) => {
    expect(detectSecretsFileKind(parseTokenFile(content, `/etc/${name}`))).toBe(kind);
  });
});

describe('writing token.csv', () => {
  it('reads back any rows', () => {
    fc.assert(
      fc.property(fc.array(anyRow), (rows) => {
        expect(rowsOf(renderTokenFile(rows))).toEqual(rows);
      }),
      RUNS,
    );
  });

  it('changes what an edit names, and no other row', () => {
    const planned = fc.array(fc.tuple(anyRow, fc.constantFrom('keep', 'remove', 'rotate')));
    const ending = fc.constantFrom('\n', '\r\n');
    fc.assert(
      fc.property(planned, anyRow, ending, fc.nat(2), (plan, added, lineEnding, cut) => {
        const text = plan.map(([row]) => renderTokenFile([row], lineEnding)).join(lineEnding);
        const before = parseTokenFile(
          text.slice(0, -Math.min(cut, lineEnding.length) || undefined),
          'f',
        );
        const marked = (action, value) =>
          new Map(before.rows.filter((_, i) => plan[i][1] === action).map((row) => [row, value]));
        const edit = {
          replace: marked('remove', null),
          rotate: marked('rotate', A),
          append: [added],
        };
        const expected = plan
          .filter(([, action]) => action !== 'remove')
          .map(([row, action]) => (action === 'rotate' ? { ...row, token: A } : row));
        expect(rowsOf(editTokenFile(before, edit))).toEqual([...expected, added]);
      }),
      RUNS,
    );
  });

  it('keeps the bytes around a rotated token, and bytes that are not UTF-8', () => {
    const latin1 = (text) => Buffer.from(text, 'latin1');
    const before = parseTokenFile(latin1(`x,caf\xe9,1\r\n\r\n"o,""ld","u",2,a,b\r\n`), 'f');
    expect(editTokenFile(before, { rotate: new Map([[before.rows[1], A]]) })).toEqual(
      latin1(`x,caf\xe9,1\r\n\r\n${A},"u",2,a,b\r\n`),
    );
  });

  it('refuses a group that would be read as two', () => {
    const row = { token: A, user: 'u', uid: '1', groups: ['dev,system:masters'] };
    expect(() => renderTokenFile([row])).toThrow('cannot hold the group "dev,system:masters"');
  });
});

describe('reading a password file', () => {
  const accounts = (text) => readPasswordFile(Buffer.from(text), 'old.csv');

  it("takes each user's last row, and no password", () => {
    expect(accounts('\uFEFF"p,w",dodo,1,old\r\n# staff\n \npw,ada,2,\npw,dodo,3,"a,b"')).toEqual([
      { user: 'dodo', uid: '3', groups: ['a', 'b'] },
      { user: 'ada', uid: '2', groups: [] },
    ]);
  });

  it.each([
    ['#pw,gone,1', 'old.csv:1: the row starts with "#"'],
    ['password,user,uid', 'old.csv:1: the row looks like a header'],
    ['pw,u,1,a,system:masters', 'old.csv:1: the API server ignored the columns'],
    ['pw,u,1\npw, v,2', 'old.csv:2: a name has spaces'],
    ['pw,u', 'old.csv:1: the row has under three columns'],
    ['pw;u;1', 'old.csv:1: the columns are not separated by commas'],
    ['p"w,u,1', 'old.csv:1: a quote is misplaced'],
    ['', 'old.csv: holds no user'],
  ])('does not guess at %j', (text, message) => {
    expect(() => accounts(text)).toThrow(message);
  });
});
