/** Replaces each byte by `escapes[byte]`, which is ASCII. Joining strings would use 30 bytes of memory per byte. */
export function escapeBytes(bytes: Uint8Array, escapes: readonly string[]): string {
  let length = 0;
  for (let index = 0; index < bytes.length; index++) length += escapes[bytes[index]].length;
  const text = new Uint8Array(length);
  for (let index = 0, offset = 0; index < bytes.length; index++) {
    const escaped = escapes[bytes[index]];
    for (let column = 0; column < escaped.length; column++) text[offset++] = escaped.charCodeAt(column);
  }
  return decoder.decode(text);
}

const decoder = new TextDecoder();
