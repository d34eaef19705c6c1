import { exportSecret } from '../../../operations/export/secret.ts';
import { shellQuote } from '../../../support/text.ts';
import { renderYaml } from '../../../yaml/write.ts';
import { defineCommand } from '../../command.ts';
import { SOURCE_HELP, pairFlags, pairOptions, wroteOrWouldWrite } from '../../options/export.ts';

export default defineCommand({
  operands: 'SOURCE',
  details: `${SOURCE_HELP} The Secret holds the key, unencrypted.`,
  flags: {
    name: { value: 'NAME', describe: "The Secret's name (default: the file's)" },
    namespace: { value: 'NAME', alias: 'n', describe: "The Secret's namespace" },
    out: { value: 'FILE', describe: 'Write the manifest here, not to standard output' },
    ...pairFlags,
  },
  examples: [
    ['pki export secret web.crt -n shop | kubectl apply -f -', 'Make the Secret "web" in shop'],
  ],
  async run(flags, [source], terminal) {
    const { name, namespace, 'dry-run': dryRun } = flags;
    const out = flags.out === '-' ? undefined : flags.out;
    const options = { ...pairOptions(source!, flags, terminal), name, namespace, out };
    const { secret, warnings } = await exportSecret(options);
    for (const warning of warnings) terminal.warn(warning);
    if (out === undefined && !dryRun) {
      return flags.json ? terminal.json(secret) : terminal.data(renderYaml(secret));
    }
    if (flags.json) return terminal.json({ ...secret.metadata, out, dryRun });
    const what = `the Secret "${secret.metadata.name}", with its key`;
    terminal.line(
      out === undefined ? `Would print ${what}` : `${wroteOrWouldWrite(dryRun)} ${out}: ${what}`,
    );
    if (!dryRun) terminal.line(`  kubectl apply -f ${shellQuote(out!)}`);
  },
});
