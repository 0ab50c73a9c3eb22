import type { Span } from './diagnostic';
import type { Block } from './ir/ir';

const Z_ENCODING_TABLE =
  "ZL( ZR) ZM[ ZN] ZC: ZZZ zzz za& zb| zc^ zd$ ze= zg> zh# zi. zl< zm- zn! zp+ zq' zr\\ zs/ zt* zu_ zv%";
const charactersByCode: ReadonlyMap<string, string> = new Map(
  Z_ENCODING_TABLE.split(' ').map((code) => [code.slice(0, 2), code[2]]),
);

const decodeZEncoding = (word: string): string =>
  word.replace(/z([0-9][0-9a-f]*)U|[zZ]./g, (code, hex) =>
    hex ? String.fromCodePoint(Number.parseInt(hex, 16)) : (charactersByCode.get(code) ?? code),
  );

/** The source-level name of `symbol`: GHC's `pkg_DataziList_zdwgo_info` demangles to `Data.List.$wgo`. */
export function demangleSymbol(symbol: string): string {
  const match = /^(?:[^_]+_)??([A-Z][^_]*)_([^_]+)((?:_[a-z\d]+)*)_info$/.exec(symbol);
  return match ? `${decodeZEncoding(match[1])}.${decodeZEncoding(match[2])}${match[3]}` : symbol;
}

/** The first source location in `blocks`. Blocks have source locations only under `-g`. */
export function findSourceLocation(blocks: readonly Block[]): Span | undefined {
  const firstLine = blocks.flatMap(({ body }) => body).find((stmt) => stmt.kind === 'line');
  return firstLine && { file: firstLine.file, line: firstLine.line, column: firstLine.column };
}
