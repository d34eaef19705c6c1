import { AsnConvert, AsnProp, AsnPropTypes, OctetString } from '@peculiar/asn1-schema';
import { Extension as ExtensionSchema } from '@peculiar/asn1-x509';
import type { Extension } from './extensions.ts';

// The bridge to @peculiar's ASN.1 layers. They take long to load, so every module that imports
// this one is itself imported only when it is needed.

export const serialize = (value: object): Buffer => Buffer.from(AsnConvert.serialize(value));

export const toArrayBuffer = (bytes: Uint8Array): ArrayBuffer => Uint8Array.from(bytes).buffer;

export type WithRawFields<T, Field extends keyof T> = Omit<T, Field> & Record<Field, ArrayBuffer>;

/**
 * A schema like `Schema`, in which `fields` stay as DER. A name or a key must keep its bytes, which
 * decoding it and encoding it again does not promise.
 */
export function withRawFields<T extends object, Field extends keyof T & string>(
  Schema: new () => T,
  ...fields: Field[]
): new (values?: Partial<WithRawFields<T, Field>>) => WithRawFields<T, Field> {
  class Raw extends (Schema as new () => object) {}
  for (const field of fields) AsnProp({ type: AsnPropTypes.Any })(Raw.prototype, field);
  return Raw as never;
}

export function toSchemaExtension({ oid, critical, value }: Extension): ExtensionSchema {
  return new ExtensionSchema({ extnID: oid, critical, extnValue: new OctetString(value) });
}

export function fromSchemaExtension({ extnID, critical, extnValue }: ExtensionSchema): Extension {
  return { oid: extnID, critical, value: Buffer.from(extnValue.buffer) };
}
