// The Client alone. The package's entry point would also load fetch, WebSocket, caches and mocks.
declare module 'undici/lib/dispatcher/client.js' {
  export { Client as default } from 'undici';
}
