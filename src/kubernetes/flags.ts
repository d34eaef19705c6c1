/** A component's flags: every value that each was given, by the flag's name without dashes. */
export type ComponentFlags = ReadonlyMap<string, readonly string[]>;

/** A flag's value. Of a flag that is given twice, the last one counts. */
export function flagValue(flags: ComponentFlags, name: string): string | undefined {
  return flags.get(name)?.at(-1);
}

/** The items of a flag that takes a list with commas, however often it is given. */
export function flagList(flags: ComponentFlags, name: string): string[] {
  return (flags.get(name) ?? []).flatMap((value) => value.split(',')).filter(Boolean);
}
