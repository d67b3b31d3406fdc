import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { applyEvent } from '../../../src/kube/collections/tally.ts';
import { surveyNodes } from '../../../src/kube/counting/node-survey.ts';
import { lineReader } from '../../../src/transport/body.ts';
import { node } from '../../support/objects.ts';

const SEED = { seed: 3, numRuns: 300 };

test('the tally equals a fresh count after any sequence of events', () => {
  const { digest } = surveyNodes({
    filters: [{ selector: '', skip: ['not-ready'], skipTaints: ['virtual'], cores: 'capacity' }],
    cores: true,
  });
  const step = fc.record({
    type: fc.constantFrom('ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK'),
    uid: fc.constantFrom(...'abcdef'),
    ready: fc.constantFrom('True', 'False', 'Unknown'),
    taint: fc.constantFrom('virtual', 'other'),
    millicores: fc.nat(64_000),
  });
  return fc.assert(
    fc.property(fc.array(step, { maxLength: 60, size: 'max' }), (steps) => {
      const [tally, cluster] = [new Map(), new Map()];
      for (const state of steps) {
        const { type, uid, ready, taint, millicores } = state;
        const object = {
          ...node(uid, { ready, cpu: `${millicores}m`, spec: { taints: [{ key: taint }] } }),
          metadata: { uid },
        };
        applyEvent(tally, digest, { type, object });
        if (type === 'DELETED') cluster.delete(uid);
        else if (type !== 'BOOKMARK') cluster.set(uid, state);
      }
      const counted = [...cluster.values()].filter(
        ({ ready, taint }) => ready === 'True' && taint !== 'virtual',
      );
      expect(tally).toEqual(new Map(counted.map(({ uid, millicores }) => [uid, [millicores]])));
    }),
    SEED,
  );
});

test('lines come whole, wherever the chunks are split', () => {
  const line = fc.string({ unit: 'grapheme' }).map((text) => `${text}\n`);
  return fc.assert(
    fc.property(fc.array(line), fc.integer({ min: 1, max: 40 }), (lines, size) => {
      const blocks = [];
      const reader = lineReader(
        (block) => blocks.push(block.toString()),
        () => blocks.join(''),
      );
      const bytes = Buffer.from(lines.join(''));
      for (let start = 0; start < bytes.length; start += size)
        reader.write(bytes.subarray(start, start + size));
      expect(reader.end()).toBe(lines.join(''));
      expect(blocks.filter((block) => !block.endsWith('\n'))).toEqual([]);
    }),
    SEED,
  );
});
