import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { getCACertificates } from 'node:tls';

/** Where Linux distributions keep their trusted certificates. The first file that exists counts, and every folder. */
const SYSTEM_FILES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem',
  '/etc/ssl/cert.pem',
];
const SYSTEM_FOLDERS = ['/etc/ssl/certs', '/etc/pki/tls/certs'];
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/**
 * The system's certificates as PEM text. As in Go, `SSL_CERT_FILE` replaces the system's file and `SSL_CERT_DIR`
 * its folders. Node's own roots are added unless a file is named, since an image may have no others.
 */
export function systemCertificates({
  SSL_CERT_FILE: file,
  SSL_CERT_DIR: folders,
}: NodeJS.ProcessEnv): string {
  const paths = [
    file || SYSTEM_FILES.find((path) => existsSync(path)) || '',
    ...(folders?.split(delimiter) ?? SYSTEM_FOLDERS).flatMap((folder) =>
      orNothing(() => readdirSync(folder)).map((name) => join(folder, name)),
    ),
  ];
  const certificates = [
    ...paths.flatMap((path) => orNothing(() => readFileSync(path, 'latin1').match(CERTIFICATE) ?? [])),
    ...getCACertificates(file ? 'extra' : 'default'),
    // macOS and Windows keep theirs in a keychain.
    ...(process.platform === 'linux' ? [] : getCACertificates('system')),
  ];
  return [...new Set(certificates)].join('\n');
}

function orNothing(read: () => string[]): string[] {
  try {
    return read();
  } catch {
    return [];
  }
}
