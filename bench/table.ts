// The benchmark's output: a row for each figure, and a column for each program.

export const unit =
  (suffix, digits = 1) =>
  (value) =>
    `${value.toFixed(digits)}${suffix}`;
export const [ms, seconds, MiB, count] = [unit(' ms'), unit(' s', 2), unit(' MiB'), unit('', 0)];

export const pick = (results, key) =>
  Object.fromEntries(Object.entries(results).map(([name, result]) => [name, result?.[key]]));

export function startTable(names) {
  const print = (...cells) => console.log(`| ${cells.join(' | ')} |`);
  print('What', 'Target', ...names);
  print('---', '---', ...names.map(() => '---'));

  function row(what, target, results, show, met = (_ours) => true) {
    const cell = (name) => {
      const value = results[name];
      if (value === undefined) return '';
      if (name !== 'pod-nanny') return show(value);
      const ratio = results.floor ? `, ${(value / results.floor).toFixed(2)} times the floor` : '';
      return show(value) + ratio + (met(value) ? '' : ' **missed**');
    };
    print(what, target, ...names.map(cell));
  }
  return {
    row,
    atMost: (what, limit, results, show) =>
      row(what, show(limit).replace(/\.0+ /, ' '), results, show, (value) => value <= limit),
    nearFloor: (what, times, results, show) =>
      row(what, `${times} times the floor`, results, show, (value) => value <= times * results.floor),
  };
}
