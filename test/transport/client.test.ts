import { once } from 'node:events';
import { Socket } from 'node:net';
import { expect, test } from 'vitest';
import { clientOn } from '../../src/transport/client.ts';

// undici takes the first two for errors that another dial will mend.
test.each(['UND_ERR_SOCKET', 'UND_ERR_INFO', 'ECONNRESET'])(
  'a request on a socket that died of %s fails, and does not spin',
  async (code) => {
    const socket = new Socket();
    await once(socket.destroy(Object.assign(new Error('it died'), { code })), 'error');
    const failure = await new Promise((resolve) =>
      clientOn(socket, 'https://127.0.0.1').dispatch(
        { method: 'GET', path: '/' },
        {
          onRequestStart() {},
          onResponseStart() {},
          onResponseData() {},
          onResponseEnd() {},
          onResponseError: (_, error) => resolve(error),
        },
      ),
    );
    expect(failure).toMatchObject({ code });
  },
);
