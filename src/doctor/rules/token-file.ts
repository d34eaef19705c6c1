import type { InventoryFile } from '../../inventory/model.ts';
import { pkiCommand, shellLine } from '../../support/command-line.ts';
import { parseTokenFile } from '../../tokens/token-file.ts';
import { groupBy } from '../../support/collections.ts';
import { count } from '../../support/text.ts';
import { commandWithRestart, operand } from '../fixes.ts';
import type { Rule } from '../rule.ts';
import { findClusterFolder, type DoctorContext } from '../context.ts';

/** Mistakes that give unauthorized access, although the API server starts. */
const TRAPS_THAT_GRANT_ACCESS = new Set(['comment', 'header']);

export const tokenFile: Rule = {
  id: 'token-file',
  reason: 'The API server reads token.csv to the letter: no comments, no header, no trimming.',
  *check(context) {
    for (const file of context.files.filter(({ kind }) => kind === 'token-file')) {
      const { traps } = parseTokenFile(file.bytes, file.path);
      for (const [kind, alike] of groupBy(traps, (trap) => trap.kind)) {
        const { line, message, fix, fatal } = alike[0]!;
        const more = alike.length > 1 ? ` (and ${count(alike.length - 1, 'more line')})` : '';
        const script =
          kind === 'bom' ? '1s/^\\xEF\\xBB\\xBF//' : alike.map((trap) => `${trap.line}d`).join(';');
        // Line numbers hold only until another fix has run.
        const isScripted =
          kind === 'bom' ||
          (fix.startsWith('delete') && alike.length === traps.length && alike.length <= 20);
        const advice = kind === 'weak-token' ? `${fix}: ${rotateToken(context, file)}` : fix;
        yield {
          severity:
            fatal || TRAPS_THAT_GRANT_ACCESS.has(kind) || kind === 'bom' ? 'error' : 'warning',
          at: file,
          kind,
          message: `line ${line}${more}: ${message}`,
          fix: isScripted
            ? commandWithRestart(file, shellLine(['sed', '-i', script, operand(file)]))
            : advice,
        };
      }
    }
  },
};

function rotateToken(context: DoctorContext, file: InventoryFile): string {
  const folder = findClusterFolder(context, file);
  return pkiCommand(
    folder ? { dir: folder.path } : { file: file.path },
    'token static rotate',
    'USER',
  );
}
