import { closest, distance } from 'fastest-levenshtein';

/** A hint for a word that is not among `known`: the likely one, or else all of them. */
export function didYouMean(word: string, known: readonly string[]): string {
  if (known.length === 0) return 'none is known';
  const lowered = known.map((candidate) => candidate.toLowerCase());
  const typed = word.toLowerCase().slice(0, 100);
  const nearest = closest(typed, lowered);
  if (typed !== '' && distance(typed, nearest) <= Math.max(2, nearest.length / 3)) {
    return `did you mean "${known[lowered.indexOf(nearest)]}"?`;
  }
  return `choose from: ${known.slice(0, 20).join(', ')}${known.length > 20 ? ', ...' : ''}`;
}
