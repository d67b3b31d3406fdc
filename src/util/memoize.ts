/** Remembers the result for each argument, for as long as that object lives. The object must never change. */
export function memoize<Argument extends object, Value>(
  compute: (argument: Argument) => Value,
): (argument: Argument) => Value {
  const results = new WeakMap<Argument, Value>();
  return (argument) => {
    if (!results.has(argument)) results.set(argument, compute(argument));
    return results.get(argument) as Value;
  };
}
