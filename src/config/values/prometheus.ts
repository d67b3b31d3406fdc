import { ConfigError } from '../problems.ts';
import { invalid, type ValueType } from './values.ts';

export const header: ValueType<[name: string, value: string]> = {
  placeholder: 'NAME:VALUE',
  parse(text) {
    const [, name, value = ''] = /^([\w-]+) *[:=] *([ -~]+)$/.exec(text) ?? [];
    // The text is not quoted, since it may hold a token.
    if (!name) throw new ConfigError('is not a header in plain ASCII; write it like "X-Scope-OrgID: team-a"');
    return [name.toLowerCase(), value.trim()];
  },
};

export const seriesLabelName: ValueType<string> = {
  placeholder: 'NAME',
  parse(text) {
    if (/^[a-zA-Z_]\w*$/.test(text)) return text;
    throw invalid(text, 'is not the name of a label of Prometheus; use letters, digits and underscores');
  },
};

export const seriesLabel: ValueType<[name: string, value: string]> = {
  placeholder: 'NAME=VALUE',
  parse(text) {
    const [, name, value = ''] = /^([^=]+)="?(.*?)"?$/s.exec(text) ?? [];
    if (!name) throw invalid(text, 'has no value; write it like cluster=prod');
    return [seriesLabelName.parse(name), value];
  },
};
