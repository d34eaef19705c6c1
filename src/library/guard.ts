import { type Abortable, withSignal } from '../support/abort.ts';
import { isRecord } from '../support/collections.ts';
import { PkiError } from '../support/errors.ts';
import { withSafeWarnings } from '../support/secrets.ts';
import { type LocationOptions, withLocationOptions } from '../transaction/location.ts';
import { type ExactOptionRules, object, type OptionRule, type OptionRules } from './rules.ts';

// Each of these wraps an operation for the library's callers, and keeps its type and documentation.
// The program calls the operations directly, as it has checked its flags already.

type Parameter<F extends (...args: never[]) => unknown, Index extends number> = NonNullable<
  Parameters<F>[Index]
>;

/** Checks the options before the operation starts, and lets their `signal` stop it. */
export function guard<F extends (options: never) => Promise<unknown>, Table>(
  operation: F,
  rules: ExactOptionRules<Parameter<F, 0>, Table>,
): F {
  const check = makeOptionsCheck(rules);
  const guarded = async (
    options?: Abortable & LocationOptions,
    extraArgument?: unknown,
  ): Promise<unknown> => {
    check(options, extraArgument);
    return withLocationOptions(options, () =>
      withSignal(options?.signal, () => operation(options as never)),
    ).then(withSafeWarnings);
  };
  return guarded as unknown as F;
}

/** The same for an operation that takes one argument, called `name`, before its options. */
export function guardWithArgument<
  F extends (first: never, options: never) => Promise<unknown>,
  Table,
>(
  operation: F,
  [name, rule]: [name: string, rule: OptionRule<Parameter<F, 0>>],
  rules: ExactOptionRules<Parameter<F, 1>, Table>,
): F {
  const check = makeOptionsCheck(rules);
  const guarded = async (
    first: never,
    options?: Abortable & LocationOptions,
    extraArgument?: unknown,
  ): Promise<unknown> => {
    rule.check(first, name);
    check(options, extraArgument);
    return withLocationOptions(options, () =>
      withSignal(options?.signal, () => operation(first, options as never)),
    ).then(withSafeWarnings);
  };
  return guarded as unknown as F;
}

/** The same for an operation that returns at once. It throws where the others reject. */
export function guardSync<F extends (options: never) => unknown, Table>(
  operation: F,
  rules: ExactOptionRules<Parameter<F, 0>, Table>,
): F {
  const check = makeOptionsCheck(rules);
  const guarded = (options?: LocationOptions, extraArgument?: unknown): unknown => {
    check(options, extraArgument);
    return withLocationOptions(options, () => operation(options as never));
  };
  return guarded as unknown as F;
}

function makeOptionsCheck(
  rules: OptionRules<object>,
): (options: unknown, extraArgument: unknown) => void {
  const rule = object(rules);
  return (options = {}, extraArgument) => {
    rule.check(options, '');
    // An ignored second object would let `issue(request, { dryRun: true })` write. Other extra
    // arguments, such as the index that `map` passes, are harmless.
    if (isRecord(extraArgument)) throw new PkiError('USAGE', 'give all the options in one object');
  };
}
