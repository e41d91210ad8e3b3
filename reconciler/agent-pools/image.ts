// Only the last colon can start a tag, and only if no slash follows it: a registry may have a port.
const RELEASE_TAG = /^(?<name>[^@]+):(?<prefix>v?)(?<version>\d+\.\d+\.\d+)$/;

/** Raises an older release's tag to the given one. Digests and other tags are someone's choice. */
export function upgradedImage(image: string, release: string): string {
  const { name, prefix, version } = RELEASE_TAG.exec(image)?.groups ?? {};
  const isOlder =
    version !== undefined && version.localeCompare(release, 'en', { numeric: true }) < 0;
  return isOlder ? `${name}:${prefix}${release}` : image;
}
