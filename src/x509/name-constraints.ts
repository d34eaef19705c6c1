import { PkiError } from '../support/errors.ts';
import type { Certificate } from './certificate.ts';
import { Element, TAG } from './der.ts';
import { EXTENSION } from './extensions.ts';
import { formatName } from './name.ts';
import { encodeSans, type San } from './san.ts';

/**
 * Refuses a name that one of `cas` may not certify. Judged as Go judges it: every name must pass,
 * where some validators are content with one.
 */
export function checkNameConstraints(sans: readonly San[], cas: readonly Certificate[]): void {
  for (const ca of cas) {
    const extension = ca.extensions.find(({ oid }) => oid === EXTENSION.nameConstraints);
    if (!extension) continue;
    const lists = new Element(extension.value).children();
    const [permitted = [], excluded = []] = [TAG.explicit, TAG.explicit + 1].map((tag) =>
      lists
        .filter((list) => list.tag === tag)
        .flatMap((list) => list.children().flatMap((subtree) => subtree.children()[0] ?? [])),
    );
    const refused = sans.find((san) => {
      const name = new Element(encodeSans([san])).children()[0]!;
      const ofItsType = ({ tag }: Element): boolean => tag === name.tag && san.type !== 'other';
      const covers = (base: Element): boolean => isWithin(san, name, base);
      const allowed = permitted.filter(ofItsType);
      return (
        excluded.filter(ofItsType).some(covers) || (allowed.length > 0 && !allowed.some(covers))
      );
    });
    if (!refused) continue;
    throw new PkiError(
      'ISSUANCE_REFUSED',
      `the name constraints of "${formatName(ca.subject)}" forbid ${refused.value}`,
      {
        hint: 'have that CA permit the name, or take the name out of cluster.yaml or its profile',
      },
    );
  }
}

function isWithin({ type, value }: San, name: Element, base: Element): boolean {
  if (type === 'ip') {
    // The base is an address followed by its mask.
    const [address, range] = [name.content, base.content];
    return (
      range.length === 2 * address.length &&
      address.every((byte, i) => !((byte ^ range[i]!) & range[address.length + i]!))
    );
  }
  const [constraint, text] = [base.text('latin1').toLowerCase(), value.toLowerCase()];
  if (constraint.includes('@')) return text === constraint;
  const host = type === 'uri' ? (URL.parse(text)?.hostname ?? '') : text.split('@').at(-1)!;
  return constraint === '' || host === constraint || host.endsWith(constraint.replace(/^\.?/, '.'));
}
