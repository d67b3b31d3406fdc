// The node can pull nothing, so its images are packed here and imported when it boots.
import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { furnishImage } from '../../support/programs.ts';
import { scratchDir } from '../../support/scratch.ts';

const IMAGES = {
  hold: (root) =>
    execFileSync('gcc', ['-O2', '-static', '-o', join(root, 'hold'), join(import.meta.dirname, 'hold.c')]),
  'pod-nanny': furnishImage,
};

/** Writes each image, as `localhost/NAME` with the tags `latest` and `local` and the entry point of that name, into the folder. */
export function packImages(folder) {
  for (const [name, furnish] of Object.entries(IMAGES)) {
    const [root, cwd] = [scratchDir(), scratchDir()];
    furnish(root);
    execFileSync('tar', ['--create', '--file=layer.tar', '--mode=a+rX', `--directory=${root}`, '.'], { cwd });
    const documents = {
      'config.json': {
        os: 'linux',
        architecture: 'amd64',
        config: { User: '65532:65532', Entrypoint: [`/${name.replace('-', '_')}`] },
        rootfs: {
          type: 'layers',
          diff_ids: [`sha256:${hash('sha256', readFileSync(join(cwd, 'layer.tar')))}`],
        },
      },
      'manifest.json': [
        {
          RepoTags: ['latest', 'local'].map((tag) => `localhost/${name}:${tag}`),
          Config: 'config.json',
          Layers: ['layer.tar'],
        },
      ],
    };
    for (const [file, value] of Object.entries(documents))
      writeFileSync(join(cwd, file), JSON.stringify(value));
    execFileSync('tar', ['--create', `--file=${join(folder, name)}.tar`, '.'], { cwd });
  }
}
