import { expect, test } from 'vitest';
import { decide } from '../../../src/sizing/decide.ts';
import { applyChanges } from '../../../src/sizing/resources.ts';
import { readFixture, sized, targetFor } from '../../support/fixtures.ts';
import { scratchDir } from '../../support/scratch.ts';

test.each(readFixture('reference-sizes.jsonl'))(
  'line %$: $tool at $nodes nodes',
  async ({ tool, flags, config, nodes, before, changed, after }) => {
    const target = await targetFor(
      flags,
      tool === 'cpvpa' ? [] : '--container=app',
      config ? `--config-dir=${scratchDir({ NannyConfiguration: config })}` : [],
    );
    const decision = decide(target, { nodes, cores: 4 * nodes }, sized(before, 'app'));

    expect(decision.kind).toBe(changed ? 'resize' : 'keep');
    expect(applyChanges(sized(before, 'app'), decision.changes ?? [])).toEqual(sized(after, 'app'));
  },
);
