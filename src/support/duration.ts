import { PkiError } from './errors.ts';
import { memoizedRecent } from './memoized.ts';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
export const YEAR = 365 * DAY;

const UNITS: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  ms: 1,
  s: SECOND,
  m: MINUTE,
  h: HOUR,
  d: DAY,
  y: YEAR,
};
const NUMBER_AND_UNIT = /(\d+(?:\.\d+)?|\.\d+)(ns|us|µs|ms|s|m|h|d|y)/gy;
const MAX_DURATION = 1000 * YEAR;

/** Milliseconds in a Go duration (`8760h`, `1h30m`), which may also count `d` and `y`. */
export function parseDuration(text: string): number {
  if (text === '0') return 0;
  const terms = [...text.matchAll(NUMBER_AND_UNIT)];
  const total = terms.reduce((sum, [, count, unit]) => sum + Number(count) * UNITS[unit!]!, 0);
  if (terms.length === 0 || terms.map(([term]) => term).join('') !== text || total > MAX_DURATION) {
    throw new PkiError('INVALID_DURATION', `"${text}" is not a duration of up to 1000y`, {
      hint: 'write a number and a lowercase unit (s, m for minutes, h, d, y), such as 90d or 1h30m',
    });
  }
  return total;
}

/** Parses how long something is to be valid, which must be at least one second. */
export function parseLifetime(text: string): number {
  const lifetime = parseDuration(text);
  if (lifetime < SECOND) throw new PkiError('INVALID_DURATION', `"${text}" is under one second`);
  return lifetime;
}

/** A span in its largest whole unit, such as `364d`. The sign is dropped. */
export function formatDuration(milliseconds: number): string {
  const span = Math.abs(milliseconds);
  const unit = ['y', 'd', 'h', 'm'].find((name) => span >= 2 * UNITS[name]!) ?? 's';
  return `${Math.floor(span / UNITS[unit]!)}${unit}`;
}

/** `2030-01-31 12:00 UTC`. */
export function formatDate(date: Date | string): string {
  return `${new Date(date).toISOString().slice(0, 16).replace('T', ' ')} UTC`;
}

/** ISO 8601 in whole seconds, as certificates and Kubernetes count. */
export function timestamp(date: Date | number): string {
  return cachedTimestamp(+date);
}

const cachedTimestamp = memoizedRecent((time) => `${new Date(time).toISOString().slice(0, -5)}Z`);
