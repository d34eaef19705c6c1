import { fileURLToPath } from 'node:url';

/** A path inside this package. The source, the library and the bundle all sit two folders deep. */
export function packagePath(relativePath: string): string {
  return fileURLToPath(new URL(`../../${relativePath}`, import.meta.url));
}
