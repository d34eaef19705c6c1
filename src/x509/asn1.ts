import { AsnConvert } from '@peculiar/asn1-schema';

// The bridge to @peculiar's ASN.1 layers. They take long to load, so every module that imports
// this one is itself imported only when it is needed.

export const serialize = (value: object): Buffer => Buffer.from(AsnConvert.serialize(value));

export const toArrayBuffer = (bytes: Uint8Array): ArrayBuffer => Uint8Array.from(bytes).buffer;
