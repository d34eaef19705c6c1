import { join } from 'node:path';
import { DEFAULT_INSTALL_DIR } from '../../cluster/layout.ts';
import { KUBELET_CONFIG } from '../../export/systemd.ts';
import type { SystemdExport } from '../../operations/export/systemd.ts';
import { count, shellQuote } from '../../support/text.ts';
import { wroteOrWouldWrite } from '../options/export.ts';
import type { Terminal } from '../terminal.ts';

export function showSystemdExport(
  { files, out, dryRun }: SystemdExport,
  installDir: string = DEFAULT_INSTALL_DIR,
  terminal: Terminal,
): void {
  if (out === undefined) {
    return terminal.data(files.map(({ name, content }) => `# ${name}\n${content}`).join('\n'));
  }
  const names = files.map(({ name }) => name);
  terminal.line(`${wroteOrWouldWrite(dryRun)} ${count(names.length, 'file')} in ${out}:`);
  for (const name of names) terminal.line('  ', name);
  if (dryRun) return;

  const timer = names.find((name) => name.endsWith('.timer'));
  const units = timer ? [timer] : names.filter((name) => name !== KUBELET_CONFIG);
  const sources = `${shellQuote(join(out, '/'))}${timer ? 'pki-renew.*' : '*.service'}`;
  terminal.line(
    timer ? 'Install them, as root:' : "Install them beside the node's bundle, as root:",
  );
  terminal.line(`  cp ${sources} /etc/systemd/system/`);
  if (names.includes(KUBELET_CONFIG)) {
    terminal.line(
      `  cp ${shellQuote(join(out, KUBELET_CONFIG))} ${shellQuote(join(installDir, '/'))}`,
    );
  }
  terminal.line('  systemctl daemon-reload');
  const short = units.map((unit) => unit.replace(/\.service$/, ''));
  terminal.line(`  systemctl enable --now --no-block ${short.join(' ')}`);
}
