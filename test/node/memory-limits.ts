// Of the limits that manifests have, the lowest that passes. docs/performance.md says what happens under less.
import { test } from 'vitest';
import { COMMAND_LINES, MOST_QUIET_READ_MB, runUnderLimit } from './under-limit.ts';

export function memoryLimitCases(cluster) {
  test.for(Object.entries(COMMAND_LINES))(
    'as %s, under 30Mi, it is not killed and does not keep reading its code',
    async ([_, command], context) => {
      const result = await runUnderLimit(cluster, context, command, '30Mi');
      await context.annotate(JSON.stringify(result));
      context.expect(result.quietReadMB).toBeLessThanOrEqual(MOST_QUIET_READ_MB);
    },
  );
}
