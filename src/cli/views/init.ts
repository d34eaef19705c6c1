import { join } from 'node:path';
import { splitNodeFile } from '../../cluster/layout.ts';
import type { ApplyResult } from '../../operations/apply.ts';
import { unique } from '../../support/collections.ts';
import { pkiCommand } from '../../support/command-line.ts';
import { formatDate } from '../../support/duration.ts';
import { abridge, count, shellQuote } from '../../support/text.ts';
import { suggest } from '../../support/wording.ts';
import { styled, type Terminal } from '../terminal.ts';
import { showApplied, showChangedFiles, showNotes } from './apply.ts';
import { showRollout } from './rollout.ts';

/**
 * Prints the next step after `--config-only`. `flags` are those that the second run needs again.
 */
export function showConfigOnly(result: ApplyResult, flags: string[], terminal: Terminal): void {
  const { dir } = result;
  terminal.line(`Edit ${shellQuote(join(dir, 'cluster.yaml'))}, then run:`);
  terminal.line(`  ${pkiCommand({ dir }, 'init', ...flags)}`);
  showNotes(result, terminal);
}

export function showInitialized(result: ApplyResult, terminal: Terminal): void {
  const { dir, files, issued } = result;
  if (result.dryRun) {
    showChangedFiles(result, terminal, true);
    terminal.line(
      styled('bold', `Would write ${count(files.length, 'file')}. Nothing was written.`),
    );
    return showNotes(result, terminal);
  }
  if (result.requests.length > 0) return showApplied(result, terminal);

  showFolder(result, terminal);
  const isAdopted = files.some(({ reason }) => reason === 'adopted');
  if (isAdopted) {
    const kept = issued.filter(({ reason }) => reason === 'imported').length;
    terminal.paragraph(
      `The CAs and ${kept} of these are the cluster's own, unchanged, so nothing needs installing or restarting.`,
    );
    terminal.line(`Check the result with: ${pkiCommand({ paths: [dir] }, 'doctor')}`);
  }
  showRollout(result.rollout, terminal);
  showNotes(result, terminal);
}

function showFolder(result: ApplyResult, terminal: Terminal): void {
  const { dir, files, issued } = result;
  const nodes = unique(files.flatMap(({ path }) => splitNodeFile(path)?.node ?? []));
  terminal.line(
    styled('bold', `Created ${join(dir, '/')}`),
    ` for ${result.name} at ${result.endpoint}`,
  );
  const users = files.flatMap(({ path }) => /^users\/(.+)/.exec(path)?.[1] ?? []);
  terminal.table(
    [
      ['cluster.yaml', `edit it, then run ${suggest('apply')}`],
      ['ca/', 'the CAs and the service-account key: back these up'],
      ['nodes/', abridge(nodes)],
      ['users/', abridge(users, 3)],
      ['resources/', 'the bindings that these identities need'],
    ],
    '  ',
  );
  const [firstExpiry] = issued.map(({ notAfter }) => notAfter).sort();
  if (firstExpiry === undefined) return;
  terminal.line(
    `${count(issued.length, 'certificate')}, the first to expire on ${formatDate(firstExpiry)}.`,
  );
}
