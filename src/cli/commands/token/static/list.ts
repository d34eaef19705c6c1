import { listStaticTokens } from '../../../../operations/token/static.ts';
import { defineCommand } from '../../../command.ts';
import { dir, json } from '../../../options/flags.ts';
import { tokenFileFlag } from '../../../options/static-token.ts';
import { warnIfUnfinished } from '../../../unfinished.ts';
import { showReport, showStaticTokens } from '../../../views/tokens.ts';

export default defineCommand({
  details:
    'Reads the file as the API server does, and warns where that may surprise. Shows no token.',
  flags: { file: tokenFileFlag, dir, json },
  examples: [['pki token static list', 'See who has a token that never expires']],
  async run(flags, _operands, terminal) {
    if (!flags.file) warnIfUnfinished(flags.dir, terminal);
    const report = await listStaticTokens(flags);
    showReport(report, flags, terminal, () => showStaticTokens(report.tokens, terminal));
  },
});
