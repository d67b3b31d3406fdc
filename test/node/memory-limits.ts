// The lowest memory limit that each tool's command line runs under.
import { test } from 'vitest';
import { COMMAND_LINES, MOST_QUIET_READ_MB, runUnderLimit } from './under-limit.ts';

export function memoryLimitCases(cluster) {
  test.for([
    ['addon-resizer', '25Mi'],
    ['addon-resizer with `--use-metrics`', '30Mi'],
    ['cpvpa', '30Mi'],
    ['cpa', '30Mi'],
  ])(
    'as %s, under %s, it is not killed and does not keep reading its code',
    async ([tool, limit], context) => {
      const result = await runUnderLimit(cluster, context, COMMAND_LINES[tool], limit);
      await context.annotate(JSON.stringify(result));
      context.expect(result.quietReadMB).toBeLessThanOrEqual(MOST_QUIET_READ_MB);
    },
  );
}
