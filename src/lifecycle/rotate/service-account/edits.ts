import type { PemContainer } from '../../../inventory/model.ts';
import { publicKeyPem } from '../../../x509/keys.ts';
import type { Reissue } from '../../reissue/reissue.ts';
import { type FlagChange, repointFlag } from '../files.ts';

export function appendKey(
  { editor }: Reissue,
  list: PemContainer,
  publicKey: Buffer,
  reason: string,
): void {
  const last = list.blocks.at(-1)!;
  const text = list.bytes.toString('latin1', last.start, last.end).replaceAll('\r', '');
  const copy = { ...last, container: list, file: list.file };
  editor.replace(copy, `${text}\n${publicKeyPem(publicKey)}`, reason);
}

export const repointAll = (
  reissue: Reissue,
  { uses }: PemContainer,
  purpose: string,
  name: string,
): FlagChange[] =>
  uses.filter((use) => use.purpose === purpose).flatMap((use) => repointFlag(reissue, use, name));
