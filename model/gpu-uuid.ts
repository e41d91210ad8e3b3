/** A true UUID, or a 64-bit id. */
const GPU_UUID = /^GPU-([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{16})$/i;

/** The vendors' spelling of a GPU UUID, or nothing if the text is not one. */
export function canonicalUuid(text: string | undefined): string | undefined {
  const digits = GPU_UUID.exec(text?.trim() ?? '')?.[1];
  return digits && `GPU-${digits.toLowerCase()}`;
}

/** Whether a GPU's UUID, or the name of its Gpu, is a 64-bit id. NVIDIA's never is. */
export function hasShortId(uuid: string): boolean {
  return /^GPU-[0-9a-f]{16}$/i.test(uuid);
}

/** A fabric may leave out the prefix. */
export function uuidOfSerial(serial: string | null | undefined): string | undefined {
  // Without the prefix, 16 digits are more likely a true serial number.
  const named = serial?.includes('-') ? serial : undefined;
  return named && (canonicalUuid(named) ?? canonicalUuid(`GPU-${named}`));
}

/** The name of the Gpu object for a UUID. */
export function gpuName(uuid: string): string {
  return uuid.toLowerCase();
}
