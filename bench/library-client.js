// Issues COUNT keys and certificates into out/ through the library, signed by ca.pem.
import { issueMany } from '../dist/lib/index.js';

const requests = Array.from({ length: Number(process.argv[2]) }, (_, i) => ({
  profile: 'user',
  cn: `user-${i}`,
  out: `out/${i}`,
}));
await issueMany(requests, { caCert: 'ca.pem', caKey: 'ca-key.pem' });
