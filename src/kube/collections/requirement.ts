/** Whether a value meets one requirement of a selector. `undefined` is a label that is not there. */
export function meets(
  { operator, values = [] }: { operator: string; values?: string[] },
  value: string | undefined,
): boolean {
  switch (operator) {
    case 'In':
      return value !== undefined && values.includes(value);
    case 'NotIn':
      return value === undefined || !values.includes(value);
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
    case 'Gt':
      return Number(value) > Number(values[0]);
    case 'Lt':
      return Number(value) < Number(values[0]);
    default:
      return false;
  }
}

/** The requirements of a label selector that is known to be well formed. */
export function parseSelector(selector: string): { key: string; operator: string; values: string[] }[] {
  const OPERATORS: Record<string, string> = {
    '=': 'In',
    '==': 'In',
    in: 'In',
    '!=': 'NotIn',
    notin: 'NotIn',
    '>': 'Gt',
    '<': 'Lt',
  };
  return selector
    .split(/,(?![^(]*\))/)
    .filter((part) => part.trim())
    .map((part) => {
      const [, negated, key = '', operator = '', values = ''] =
        /^(!?) *([^ =!<>(]+) *(==?|!=|[<>]|notin|in)? *\(?(.*?)\)?$/.exec(part.trim()) ?? [];
      return {
        key,
        operator: OPERATORS[operator] ?? (negated ? 'DoesNotExist' : 'Exists'),
        values: values.split(',').map((value) => value.trim()),
      };
    });
}

/** Tells whether labels meet a selector that is known to be well formed. */
export function matcherOf(selector: string): (labels: Record<string, string> | undefined) => boolean {
  const requirements = parseSelector(selector);
  return (labels = {}) =>
    requirements.every((one) => meets(one, Object.hasOwn(labels, one.key) ? labels[one.key] : undefined));
}
