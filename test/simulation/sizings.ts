// The API server's side of one Sizing, so that the nanny's own store runs in the simulation.
import { ApiError } from '../../src/kube/api/errors.ts';

export class ModelSizing {
  object = undefined;
  #version = 0;

  /** What one process sees. `send` decides whether a write arrives, and whether its answer does. */
  apiFor(send) {
    return {
      read: async () => true,
      object: async (call, { body } = {}) =>
        call.verb === 'get' ? this.#get(call) : send(() => this.#write(call, body)),
    };
  }

  #get(call) {
    if (!this.object) throw new ApiError(call, 404, { reason: 'NotFound', details: { name: call.name } });
    return this.object;
  }

  #write(call, { metadata, status }) {
    const present = call.verb === 'create' ? this.object : this.#get(call);
    if (present?.metadata.resourceVersion !== metadata.resourceVersion)
      throw new ApiError(call, 409, { message: 'conflict' });
    const given = Object.entries(status).filter(([, value]) => value !== undefined);
    this.object = {
      metadata: { uid: 'sizing', resourceVersion: `${++this.#version}` },
      status: { ...present?.status, ...Object.fromEntries(given) },
    };
    return this.object;
  }
}
