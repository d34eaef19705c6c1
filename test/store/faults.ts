const WRITES = `openSync writeFileSync mkdirSync renameSync rmSync rmdirSync symlinkSync
  truncateSync fchmodSync fchownSync fsync rename`.split(/\s+/);

/** What `withFaults` does: call `before` ahead of each write; if that throws, the write fails. */
export const faults = { before: undefined };

/** `node:fs`, for `vi.mock`, with a way in ahead of every call that writes. */
export function withFaults(fs) {
  const wrap =
    (name) =>
    (...args) => {
      const { before } = faults;
      if (!before || (name === 'openSync' && !/^[wa]/.test(args[1]))) return fs[name](...args);
      faults.before = undefined;
      try {
        before(name, args);
      } catch (error) {
        // A disk that fills takes the first part of what it is given.
        if (name === 'writeFileSync' && typeof args[0] === 'number') {
          fs.writeFileSync(args[0], args[1].slice(0, args[1].length >> 1));
        }
        if (!name.endsWith('Sync')) return args.at(-1)(error);
        throw error;
      } finally {
        faults.before = before;
      }
      return fs[name](...args);
    };
  return { ...fs, ...Object.fromEntries(WRITES.map((name) => [name, wrap(name)])) };
}

/** Runs `work` with `before` ahead of each write. Resolves to its error, if any. */
export async function watching(before, work) {
  faults.before = before;
  try {
    await work();
    return undefined;
  } catch (error) {
    return error;
  } finally {
    faults.before = undefined;
  }
}

export function systemError(code) {
  const reason = {
    ENOSPC: 'no space left on device',
    EIO: 'i/o error',
    EBUSY: 'resource busy',
    EPERM: 'operation not permitted',
  }[code];
  return Object.assign(new Error(`${code}: ${reason}, write`), { code });
}
