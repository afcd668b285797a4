/** The character that stands for each byte in a byte-level vocabulary: itself if printable, else the next from U+0100. */
export const BYTE_CHARACTERS: readonly string[] = (() => {
  let spare = 0x100;
  const printable = (byte: number): boolean => (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte !== 0xad);
  return Array.from({ length: 256 }, (_, byte) => String.fromCharCode(printable(byte) ? byte : spare++));
})();

const BYTES = new Map(BYTE_CHARACTERS.map((character, byte) => [character.charCodeAt(0), byte]));

/** A token with a character from outside the byte-level alphabet is taken as plain text. */
export function fromByteLevel(token: string): Uint8Array {
  const bytes = new Uint8Array(token.length);
  for (let index = 0; index < token.length; index++) {
    const byte = BYTES.get(token.charCodeAt(index));
    if (byte === undefined) return new TextEncoder().encode(token);
    bytes[index] = byte;
  }
  return bytes;
}

export function toByteLevel(text: string): string {
  return Array.from(new TextEncoder().encode(text), (byte) => BYTE_CHARACTERS[byte]).join("");
}
