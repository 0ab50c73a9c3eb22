/** Compares `MachineCode` with what GNU readelf prints for the same file. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readElfObject } from '../../object/elf-reader';
import { ABSOLUTE_SECTION, COMMON_SECTION, UNDEFINED_SECTION } from '../../object/machine-code';
import { runTool, testDirectory } from '../direct/native';

export const readInput = (name) => ({ name, bytes: readFileSync(join(testDirectory, name)) });

const sectionTypes = { PROGBITS: 1, NOTE: 7, NOBITS: 8, INIT_ARRAY: 14, FINI_ARRAY: 15, GROUP: 17 };
const symbolTypes = { NOTYPE: 0, OBJECT: 1, FUNC: 2, SECTION: 3, FILE: 4, TLS: 6, IFUNC: 10 };
const bindings = { LOCAL: 0, GLOBAL: 1, WEAK: 2, UNIQUE: 10 };
const visibilities = { DEFAULT: 0, INTERNAL: 1, HIDDEN: 2, PROTECTED: 3 };
const specialSections = { UND: UNDEFINED_SECTION, ABS: ABSOLUTE_SECTION, COM: COMMON_SECTION };
const derivedTableTypes = /^(NULL|SYMTAB|STRTAB|RELA?|SYMTAB SECTION INDICES)$/;

const parseHex = (digits) => Number.parseInt(digits, 16);
const toHex = (bytes) => Buffer.from(bytes).toString('hex');

function parseSectionHeaders(listing) {
  const pattern = /^ {2}\[ *(\d+)\] (.*)\n +(\S.*?) +\w{8,16} (\w+) (\w+) (\w+) +(\d+) +(\d+) +(\d+)\n +\[(\w+)\]/gm;
  return Array.from(listing.matchAll(pattern), ([, index, name, type, offset, size, entrySize, ...rest]) => {
    const [link, info, alignment] = rest.map(Number);
    const numbers = { offset: parseHex(offset), size: parseHex(size), entrySize: parseHex(entrySize) };
    return { index: Number(index), name, type, ...numbers, link, info, alignment, flags: parseHex(rest[3]) };
  });
}

/** Maps the file offset of each relocation table to its entries. */
function parseRelocationTables(listing) {
  const tables = listing.matchAll(/^Relocation section .* at offset 0x(\w+) .*\n(.*)\n((?:[0-9a-f]{8}.*\n)*)/gm);
  return new Map(
    Array.from(tables, ([, tableOffset, heading, rows]) => [
      parseHex(tableOffset),
      Array.from(rows.matchAll(/^(\w+) +(\w+) .*?(-? ?\w*) *$/gm), ([, offset, info, addend]) => {
        const typeStart = info.length === 16 ? 8 : 6;
        const sign = addend.startsWith('-') ? -1n : 1n;
        return [
          parseHex(offset),
          parseHex(info.slice(typeStart)),
          parseHex(info.slice(0, typeStart)) - 1,
          String(heading.includes('Addend') ? sign * BigInt(`0x${addend.replace(/[- ]/g, '')}`) : 0),
        ];
      }),
    ]),
  );
}

function describeWithReadelf({ name, bytes }) {
  // In a UTF-8 locale, readelf 2.40 prints only the first byte of each character.
  const listing = runTool('env', ['LC_ALL=C', 'readelf', '--wide', '-h', '-t', '-g', '-r', '-s', name]).toString();
  const headers = parseSectionHeaders(listing);
  const contentHeaders = headers.filter(({ type }) => !derivedTableTypes.test(type));
  const indices = new Map(contentHeaders.map(({ index }, position) => [index, position]));
  const relocationTables = parseRelocationTables(listing);
  const tablesByTarget = new Map(
    headers.filter(({ type }) => /^RELA?$/.test(type)).map((table) => [table.info, table]),
  );
  const groups = new Map(
    Array.from(listing.matchAll(/group section \[ *(\d+)\].*\n.*\n((?: +\[ *\d+\].*\n)+)/g), ([, index, rows]) => [
      Number(index),
      Array.from(rows.matchAll(/\[ *(\d+)\]/g)).flatMap(([, member]) => indices.get(Number(member)) ?? []),
    ]),
  );
  const sections = contentHeaders.map((header) => {
    const table = tablesByTarget.get(header.index);
    const isGroup = header.type === 'GROUP';
    const hasBytes = !isGroup && header.type !== 'NOBITS';
    return {
      name: header.name,
      type: sectionTypes[header.type],
      flags: header.flags,
      size: isGroup ? 0 : header.size,
      entrySize: header.entrySize,
      alignment: header.alignment || 1,
      bytes: hasBytes ? bytes.toString('hex', header.offset, header.offset + header.size) : '',
      link: isGroup || header.link === 0 ? undefined : (indices.get(header.link) ?? 'symbols'),
      group: isGroup ? [header.info - 1, groups.get(header.index)] : undefined,
      hasImplicitAddends: table?.type === 'REL',
      relocations: relocationTables.get(table?.offset) ?? [],
    };
  });
  const symbolRows = listing.matchAll(/^ *[1-9]\d*: (\w+) +(\w+) (\w+) +(\w+) +(\w+) +(\[.*?\] +)?(\w+) (.*)$/gm);
  const symbols = Array.from(symbolRows, ([, value, size, type, binding, visibility, flags, section, symbolName]) => [
    // readelf prints the section's name for a section symbol.
    type === 'SECTION' ? '' : symbolName,
    String(BigInt(`0x${value}`)),
    Number(size),
    symbolTypes[type],
    bindings[binding],
    visibilities[visibility],
    flags !== undefined,
    specialSections[section] ?? indices.get(Number(section)),
  ]);
  const format = [/ELF64/.test(listing) ? 8 : 4, /big endian/.test(listing), Number(/Flags: +(\w+)/.exec(listing)[1])];
  return { format, sections, symbols };
}

function describeCode({ format, sections, symbols }) {
  return {
    format: [format.wordBytes, format.bigEndian, format.flags],
    sections: sections.map((section) => ({
      name: section.name,
      type: Object.values(sectionTypes).find((type) => type === section.type),
      flags: section.flags,
      size: section.size,
      entrySize: section.entrySize,
      alignment: section.alignment,
      bytes: toHex(section.bytes),
      link: section.link,
      group: section.group && [section.group.signature, section.group.members],
      hasImplicitAddends: section.hasImplicitAddends === true,
      relocations: section.relocations.map(({ offset, type, symbol, addend }) => [
        offset,
        type,
        symbol,
        String(addend),
      ]),
    })),
    symbols: symbols.map(({ name, value, size, type, binding, visibility, targetFlags, section }) => [
      type === symbolTypes.SECTION ? '' : name,
      String(value),
      size,
      type,
      binding,
      visibility,
      targetFlags !== 0,
      section,
    ]),
  };
}

/** Reads the file `name` of the test directory, compares the result with readelf's listing, and returns it. */
export function readCheckedObject(name) {
  const input = readInput(name);
  const code = readElfObject(input);
  const [actual, expected] = [describeCode(code), describeWithReadelf(input)];
  // `toEqual` alone takes seconds on a large object.
  if (JSON.stringify(actual) !== JSON.stringify(expected)) expect(actual).toEqual(expected);
  expect(actual.symbols.length).toBeGreaterThan(0);
  return code;
}
