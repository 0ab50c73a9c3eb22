/** Static data and info tables. */
import { createInputError, DiagnosticError } from '../cmm/diagnostic';
import type { DataDefinition, StaticItem, Sym } from '../cmm/ir/ir';
import { findRelocatedSections } from '../cmm/ir/relocated-sections';
import { getStaticItemsSize } from '../cmm/ir/traverse';
import type { CodegenOptions } from '../cmm/options';
import type { Assembler } from './assembler';
import { getOutputSection, type OutputSection, ZEROED_SECTION } from './sections';

function getRelocationType(types: Readonly<Record<number, number>>, size: number, symbol: Sym): number {
  const type = types[size];
  if (type === undefined) {
    throw new DiagnosticError(
      createInputError(`a field of ${size * 8} bits cannot refer to \`${symbol.name}\` on this target`),
    );
  }
  return type;
}

function emitLiteral(out: Assembler, value: bigint, size: number): void {
  if (size === 8) out.emitBigInt64(value);
  else if (size === 4) out.emitInt32(Number(value));
  else for (let index = 0; index < size; index++) out.emitByte(Number(BigInt.asUintN(8, value >> BigInt(8 * index))));
}

export function emitStatics(out: Assembler, items: readonly StaticItem[]): void {
  for (let index = 0; index < items.length; index++) {
    const item = items[index];
    switch (item.kind) {
      case 'literal':
        emitLiteral(out, item.value, item.type.bytes);
        break;
      case 'address':
        out.addFixup(getRelocationType(out.format.absolute, item.type.bytes, item.symbol), item.symbol.id, item.offset);
        out.emitZeros(item.type.bytes);
        break;
      case 'relative': {
        const type = getRelocationType(out.format.relative, item.type.bytes, item.symbol);
        out.addFixup(type, item.symbol.id, item.offset, item.base.id);
        out.emitZeros(item.type.bytes);
        break;
      }
      case 'bytes':
        out.emitBytes(item.bytes);
        break;
      case 'zeros':
        out.emitZeros(item.count);
        break;
      default:
        item satisfies never;
    }
  }
}

function emitSection(
  out: Assembler,
  { name, kind }: OutputSection,
  suffix: string,
  members: readonly DataDefinition[],
): void {
  const alignment = members.reduce((maximum, { align }) => Math.max(maximum, align), 1);
  const section = out.openSection(name + suffix, kind, alignment);
  for (let index = 0; index < members.length; index++) {
    const { symbol, align, items } = members[index];
    if (kind === ZEROED_SECTION) {
      section.size = Math.ceil(section.size / align) * align;
      out.bindLabelAt(symbol.id, section.start + section.size);
      section.size += getStaticItemsSize(items);
    } else {
      out.alignData(align);
      out.bindLabelAt(symbol.id, out.position);
      emitStatics(out, items);
      section.size = out.position - section.start;
    }
    out.symbolEnd[symbol.id] = out.createLabel();
    out.bindLabelAt(out.symbolEnd[symbol.id], section.start + section.size);
  }
}

export function emitData(
  out: Assembler,
  data: readonly DataDefinition[],
  { pic, splitSections }: CodegenOptions,
): void {
  const relocated = findRelocatedSections(data, pic);
  const shared = new Map<string, { section: OutputSection; members: DataDefinition[] }>();
  for (let index = 0; index < data.length; index++) {
    const datum = data[index];
    const section = getOutputSection(datum, pic, relocated);
    if (splitSections && typeof datum.section === 'string') {
      // Two dots, so that no symbol's name can form a section name with another meaning, such as `.data.rel.ro`.
      emitSection(out, section, `..${datum.symbol.name}`, [datum]);
    } else if (shared.get(section.name)?.members.push(datum) === undefined) {
      shared.set(section.name, { section, members: [datum] });
    }
  }
  for (const { section, members } of shared.values()) emitSection(out, section, '', members);
}
