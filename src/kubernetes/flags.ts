/** A component's flags, by their names without dashes. A `Map` fits this interface. */
export interface ComponentFlags {
  /** Every value that the flag was given. */
  get(name: string): string[] | undefined;
}

/** If a flag is given twice, the last value is used. An empty value counts as unset. */
export function flagValue(flags: ComponentFlags, name: string): string | undefined {
  return flags.get(name)?.at(-1) || undefined;
}

/** The items of a flag that takes a list with commas, however often it is given. */
export function flagList(flags: ComponentFlags, name: string): string[] {
  return (flags.get(name) ?? []).flatMap((value) => value.split(',')).filter(Boolean);
}
