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

/** One object for all that have the same key. The pool is emptied when it is full, which costs only some sharing. */
export function intern<T>(pool: Map<string, T>, key: string, most: number, create: () => T): T {
  const value = pool.get(key) ?? create();
  if (pool.size > most) pool.clear();
  pool.set(key, value);
  return value;
}
