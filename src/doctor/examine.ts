import { relative } from 'node:path';
import { inScope } from '../inventory/model.ts';
import type { Fault, Finding, Rule } from './rule.ts';
import { describeRestarts } from './restarts.ts';
import { RULES } from './rules/index.ts';
import type { DoctorContext } from './context.ts';
import { checkpoint } from '../support/abort.ts';

export const SEVERITIES = ['error', 'warning', 'note'] as const;

/** Runs the rules. The worst findings come first, and causes before their effects. */
export async function examine(
  context: DoctorContext,
  rules: readonly Rule[] = RULES,
): Promise<Finding[]> {
  const findings = new Map<string, Finding>();
  for (const rule of rules) {
    await checkpoint();
    const faults = [...rule.check(context)].filter((fault) => isReported(context, rule, fault));
    for (const fault of faults) {
      const finding = toFinding(context, rule.id, fault);
      findings.set(`${rule.id}\n${finding.path}\n${finding.message}`, finding);
      if (fault.severity !== 'error') continue;
      if (typeof fault.at !== 'string') context.filesWithErrors.add(fault.at);
      for (const file of fault.affects ?? []) context.filesWithErrors.add(file);
    }
  }
  const rank = ({ severity }: Finding): number => SEVERITIES.indexOf(severity);
  return [...findings.values()].sort((a, b) => rank(a) - rank(b));
}

function isReported(
  { filesWithErrors }: DoctorContext,
  { skipsFilesWithErrors }: Rule,
  { at, affects = [] }: Fault,
): boolean {
  if (typeof at === 'string') return true;
  return (
    (inScope(at) || affects.some(inScope)) && !(skipsFilesWithErrors && filesWithErrors.has(at))
  );
}

export function toFinding(
  context: DoctorContext,
  rule: string,
  { severity, at, message, fix, kind }: Fault,
): Finding {
  const [path, node] = typeof at === 'string' ? [at] : [at.path, at.node];
  const pathInNode = node && typeof at !== 'string' ? relative(node.dir, at.names[0]!) : path;
  return {
    rule,
    severity,
    path,
    message,
    ...(typeof fix === 'string'
      ? { fix, runnable: false }
      : {
          fix: fix.run,
          runnable: true,
          next: fix.next,
          ...describeRestarts(context, fix.restart ?? [], typeof at === 'string' ? undefined : at),
        }),
    node: node?.name,
    group: [rule, kind, pathInNode].filter(Boolean).join(' '),
  };
}
