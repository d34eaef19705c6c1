import { DAY, SECOND, YEAR } from '../support/duration.ts';
import { PkiError } from '../support/errors.ts';
import { readText } from '../support/files.ts';
import { createCrl, crlSigningProblem } from '../x509/crl.ts';
import { type CfsslCall, loadSigner, requireOperands, inputDisplayName } from './call.ts';

/** A serial has at most 20 bytes, which are 49 digits; some CAs have used a few more. */
const DECIMAL_SERIAL = /^\d{1,64}$/;

export async function gencrl(call: CfsslCall): Promise<string> {
  const [list, ca, caKey, seconds = '0'] = requireOperands(call, 'SERIALS CERT KEY [SECONDS]');
  const lifetime = Number(seconds) * SECOND || 7 * DAY;
  if (!/^\d+$/.test(seconds) || lifetime > 1000 * YEAR) {
    throw new PkiError('INVALID_DURATION', `"${seconds}" is not a number of seconds`);
  }
  const revoked = readSerials(list!).map((serial) => ({ serial, revokedAt: call.now }));
  const signer = await loadSigner(call, ca, caKey);
  const fault = crlSigningProblem(signer.certificate);
  if (fault) call.warn(fault);
  const crl = await createCrl({ revoked, lifetime }, signer, call.now);
  return `${crl.toString('base64')}\n`;
}

function readSerials(path: string): string[] {
  const serials = new Set<string>();
  for (const [i, line] of readText(path)
    .split(/\r\n?|\n/)
    .entries()) {
    const text = line.trim();
    if (text === '') continue;
    if (!DECIMAL_SERIAL.test(text)) {
      throw new PkiError(
        'INVALID_SYNTAX',
        `${inputDisplayName(path)}:${i + 1}: not a decimal serial`,
        {
          hint: 'take "serial_number" from: cfssl certinfo -cert FILE',
        },
      );
    }
    serials.add(BigInt(text).toString(16));
  }
  return [...serials];
}
