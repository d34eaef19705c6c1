import { KUBERNETES_DIR } from '../../kubernetes/paths.ts';
import { pkiCommand } from '../../support/command-line.ts';
import { PkiError } from '../../support/errors.ts';
import { findEndpoints } from '../live.ts';
import type { Rule } from '../rule.ts';

export const liveUnreachable: Rule = {
  id: 'live-unreachable',
  reason: 'What does not answer was not compared with the files.',
  *check(context) {
    for (const { url, source, server } of context.served.size > 0 ? findEndpoints(context) : []) {
      const failure = context.served.get(url);
      if (!(failure instanceof PkiError)) continue;
      const name = server?.use!.component!.name ?? 'the API server';
      yield {
        severity: 'warning',
        at: source,
        message: failure.message,
        fix: `see that ${name} runs there and what its log says, or run on its node: ${pkiCommand({ paths: [KUBERNETES_DIR] }, 'doctor', '--live')}`,
      };
    }
  },
};
