import { existsSync, readdirSync } from 'node:fs';
import { parseClusterConfig } from '../../cluster/config/config.ts';
import { CLUSTER_FILE } from '../../cluster/directory.ts';
import type { Draft } from '../../cluster/draft.ts';
import { PUBLIC_MODE } from '../../cluster/layout.ts';
import { renderStarter } from '../../cluster/config/starter.ts';
import { pathArgument, pkiCommand } from '../../support/command-line.ts';
import { PkiError } from '../../support/errors.ts';
import { readText } from '../../support/files.ts';
import { packagePath } from '../../support/package.ts';
import { option, suggest } from '../../support/wording.ts';

const CREDENTIAL_FOLDERS = ['ca', 'nodes', 'users'];
const SIGNS_OF_OTHER_TOOLS = ['pki/ca.crt', 'ca.crt', 'ca.key', 'ca.pem', 'ca-key.pem'];

/** Refuses a folder that has credentials, because new CAs would lock out their holders. */
export function refuseExistingCredentials(draft: Draft): void {
  const inUse = (folder: string): boolean => existsSync(folder) && readdirSync(folder).length > 0;
  const own = CREDENTIAL_FOLDERS.find((name) => inUse(draft.displayPath(name)));
  const found = own ?? SIGNS_OF_OTHER_TOOLS.find((name) => existsSync(draft.displayPath(name)));
  if (found) {
    throw new PkiError(
      'ALREADY_INITIALIZED',
      `${draft.dir}: already holds credentials (${found})`,
      {
        hint: own
          ? `to follow cluster.yaml, run ${suggest('apply')}; for another cluster, give another ${option('dir')}`
          : `adopt them into a new folder: ${pkiCommand({ dir: 'NEW' }, 'init', '--from', pathArgument(draft.dir))}`,
      },
    );
  }
  for (const folder of CREDENTIAL_FOLDERS) draft.assumeAbsent(folder);
}

/** Drafts a commented cluster.yaml. `origin` says in errors where the settings came from. */
export function draftClusterFile(
  draft: Draft,
  settings: Record<string, unknown>,
  origin: string,
): void {
  if (draft.read(CLUSTER_FILE)) {
    throw new PkiError(
      'FILE_EXISTS',
      `${draft.displayPath(CLUSTER_FILE)}: exists, and would be replaced by ${origin}`,
      {
        hint: `edit the file, and run ${suggest('init')} with no settings`,
      },
    );
  }
  parseClusterConfig({ value: settings, locate: () => origin });
  draft.write(CLUSTER_FILE, renderStarter(settings), 'new', { mode: PUBLIC_MODE });
}

export function draftGitignore(draft: Draft): void {
  const [present = '', wanted] = [
    draft.readText('.gitignore'),
    readText(packagePath('templates/gitignore')),
  ];
  if (!present.includes(wanted))
    draft.write('.gitignore', [present, wanted].filter(Boolean).join('\n'), 'new', {
      mode: PUBLIC_MODE,
    });
}

/** `cp -r cluster/* copy` leaves the file behind. One that the user has edited stays as it is. */
export function restoreGitignore(draft: Draft): void {
  if (!draft.read('.gitignore')) draftGitignore(draft);
}
