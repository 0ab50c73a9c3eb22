/** Reads `ar` archives: the System V format with GNU long names and 64-bit indices, and BSD long names. */
import { type BinaryInput, readCString, sliceInput, throwMalformedInput, throwUnsupportedInput } from './binary-input';

/** `readElfObject` accepts it. Its `name` has the form `libm.a(sin.o)`. */
export interface ArchiveMember extends BinaryInput {
  /** Several members may have the same one. */
  readonly memberName: string;
}

export interface ArchiveSymbol {
  readonly name: string;
  /** The index of the member that defines the symbol. */
  readonly member: number;
}

export interface Archive {
  /** Excludes the symbol index and the table of long names. */
  readonly members: readonly ArchiveMember[];
  /** Undefined if the archive has no System V symbol index. */
  readonly symbolIndex: readonly ArchiveSymbol[] | undefined;
}

const ARCHIVE_MAGIC = '!<arch>\n';
const THIN_ARCHIVE_MAGIC = '!<thin>\n';
const MEMBER_HEADER_BYTES = 60;

const hasMagic = (bytes: Uint8Array, magic: string): boolean =>
  String.fromCharCode(...bytes.subarray(0, magic.length)) === magic;

/** False for a thin archive, which holds only the paths of its members. */
export const isArchive = (bytes: Uint8Array): boolean => hasMagic(bytes, ARCHIVE_MAGIC);

interface RawMember {
  /** The file offset of the header. */
  readonly offset: number;
  readonly nameField: string;
  readonly contents: Buffer;
}

function splitMembers(input: BinaryInput): RawMember[] {
  const members: RawMember[] = [];
  for (let offset = ARCHIVE_MAGIC.length; offset < input.bytes.length; ) {
    const header = sliceInput(input, offset, MEMBER_HEADER_BYTES, 'a member header');
    const sizeField = /^(\d+) *`\n$/.exec(header.toString('latin1', 48));
    if (sizeField === null)
      throwMalformedInput(input, `the member header at offset ${offset} does not end with a size and a terminator`);
    const size = Number(sizeField[1]);
    const contents = sliceInput(input, offset + MEMBER_HEADER_BYTES, size, 'a member');
    members.push({ offset, nameField: header.toString('utf8', 0, 16).replace(/ +$/, ''), contents });
    // Each header starts at an even offset.
    offset += MEMBER_HEADER_BYTES + size + (size % 2);
  }
  return members;
}

function decodeMember(input: BinaryInput, raw: RawMember, longNames: Buffer | undefined): ArchiveMember {
  const { offset, nameField, contents } = raw;
  const createMember = (memberName: string, bytes: Uint8Array): ArchiveMember => ({
    name: `${input.name}(${memberName})`,
    memberName,
    bytes,
  });
  const description = `the member at offset ${offset}`;
  if (/^#1\/\d+$/.test(nameField)) {
    // BSD stores the name, padded with NUL bytes, before the contents.
    const length = Number(nameField.slice(3));
    if (length > contents.length)
      throwMalformedInput(input, `${description} has a name of ${length} bytes, but a size of ${contents.length}`);
    return createMember(contents.toString('utf8', 0, length).split('\0', 1)[0], contents.subarray(length));
  }
  if (!/^\/\d+$/.test(nameField)) return createMember(nameField.replace(/\/$/, ''), contents);
  const start = Number(nameField.slice(1));
  const end = longNames?.indexOf('/\n', start) ?? -1;
  if (longNames === undefined || end < 0)
    throwMalformedInput(input, `${description} has the name offset ${start}, which is not in the table of long names`);
  return createMember(longNames.toString('utf8', start, end), contents);
}

/** The index is a count, that many member offsets, and that many names. Its integers are big-endian on every target. */
function readSymbolIndex(input: BinaryInput, table: RawMember, memberIndices: Map<number, number>): ArchiveSymbol[] {
  const { contents } = table;
  const wordBytes = table.nameField === '/' ? 4 : 8;
  const readWord = (index: number): number => {
    const offset = index * wordBytes;
    if (offset + wordBytes > contents.length)
      throwMalformedInput(input, `the symbol index has ${contents.length} bytes, too few for ${index + 1} integers`);
    return wordBytes === 4 ? contents.readUInt32BE(offset) : Number(contents.readBigUInt64BE(offset));
  };
  const count = readWord(0);
  readWord(count);
  let nameOffset = (count + 1) * wordBytes;
  return Array.from({ length: count }, (_, index) => {
    const name = readCString(contents, nameOffset);
    if (name === undefined) throwMalformedInput(input, `the symbol index has ${index} names, expected ${count}`);
    nameOffset = contents.indexOf(0, nameOffset) + 1;
    const offset = readWord(index + 1);
    const member = memberIndices.get(offset);
    if (member === undefined)
      throwMalformedInput(
        input,
        `entry ${index} of the symbol index refers to offset ${offset}, where no member starts`,
      );
    return { name, member };
  });
}

const isSymbolIndex = ({ nameField }: RawMember): boolean => nameField === '/' || nameField === '/SYM64/';

/** The members are views of `input.bytes`, and are not decoded. Throws `DiagnosticError` if `input` is malformed or thin. */
export function readArchive(input: BinaryInput): Archive {
  if (hasMagic(input.bytes, THIN_ARCHIVE_MAGIC))
    throwUnsupportedInput(input, 'it is a thin archive, which does not contain its members');
  if (!isArchive(input.bytes)) throwMalformedInput(input, 'it does not start with the archive magic string');
  const rawMembers = splitMembers(input);
  const longNames = rawMembers.find(({ nameField }) => nameField === '//');
  const members: ArchiveMember[] = [];
  const memberIndices = new Map<number, number>();
  for (const raw of rawMembers) {
    if (raw === longNames || isSymbolIndex(raw)) continue;
    const member = decodeMember(input, raw, longNames?.contents);
    // This is the name of the BSD symbol index.
    if (!member.memberName.startsWith('__.SYMDEF')) memberIndices.set(raw.offset, members.push(member) - 1);
  }
  const table = rawMembers.find(isSymbolIndex);
  return { members, symbolIndex: table && readSymbolIndex(input, table, memberIndices) };
}
