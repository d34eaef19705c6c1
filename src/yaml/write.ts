import {
  DEFAULT_SCALAR_STYLE_RULES,
  dump,
  type DumpOptions,
  SCALAR_STYLE,
  type ScalarLayout,
  strTag,
} from 'js-yaml';
import { breaksBetweenBrackets, readGoScalar } from './go-scalars.ts';

const OPTIONS: DumpOptions = {
  lineWidth: -1,
  noRefs: true,
  quoteStyle: 'double',
  scalarStyleRules: [...Object.values(DEFAULT_SCALAR_STYLE_RULES), quoteForGo, avoidEscapes],
};

/** The library quotes what YAML 1.1 or 1.2 would not read as text. Go needs some more quotes. */
function quoteForGo(layout: ScalarLayout): void {
  const { tag, value } = layout.node;
  if (layout.style !== SCALAR_STYLE.PLAIN || tag !== strTag.tagName) return;
  const breaks = layout.flowOnly && breaksBetweenBrackets(value);
  if (breaks || readGoScalar(value) !== value) layout.style = SCALAR_STYLE.DOUBLE_QUOTED;
}

/** A CEL expression full of double quotes is easier to read within single ones. */
function avoidEscapes(layout: ScalarLayout): void {
  if (layout.style !== SCALAR_STYLE.DOUBLE_QUOTED || !layout.node.value.includes('"')) return;
  if (/^[ -&(-~]*$/.test(layout.node.value)) layout.style = SCALAR_STYLE.SINGLE_QUOTED;
}

/** One document for each value. Every dialect reads them the same. */
export function renderYaml(...values: unknown[]): string {
  return values.map((value) => dump(value, OPTIONS)).join('---\n');
}

/** A mapping whose lists have each item on one line. */
export function renderCompactYaml(value: unknown): string {
  return dump(value, { ...OPTIONS, flowLevel: 2, flowBracketPadding: true });
}

/** Whether `text` stays itself without quotes, also between brackets. */
export function needsNoQuotes(text: string): boolean {
  return !/[,[\]{}]/.test(text) && !breaksBetweenBrackets(text) && renderYaml(text) === `${text}\n`;
}
