/** Data sections, raw tables and static closures. */

import { literal } from '../../ir/construct';
import type { DataDefinition, DataSection, Expr, StaticItem, Sym } from '../../ir/ir';
import { getRootsError, getSectionError, hasAddressItem, isZeroItem } from '../../ir/sections';
import { getStaticItemsSize } from '../../ir/traverse';
import type { Type } from '../../ir/types';
import { getRuntime } from '../../runtime';
import { checkPayloadLayout } from '../check/layouts';
import { formatCount } from '../check/reporter';
import { getClosureName, getEntryName, resolveType } from '../infer/scope';
import { getSlotBytes } from '../layout/convention';
import type * as Ast from '../syntax/ast';
import { INVALID_SYMBOL_NAME_MESSAGE, isSymbolName } from '../syntax/keywords';
import { limits } from '../syntax/limits';
import { elaborateFieldValues, findConstructor } from './allocation';
import { computeClosureLayout } from './closure-layouts';
import type { ElaborationContext } from './context';
import { ExpressionElaborator, isScalarInteger } from './expressions';

/** `symbol + offset - base`, with the constants anywhere among the terms. */
function toRelativeItem(value: Expr, type: Type): StaticItem | undefined {
  if (value.kind !== 'apply') return undefined;
  const [left, right] = value.args;
  if (value.op === 'lobits' || value.op === 'zx' || value.op === 'sx') return toRelativeItem(left, type);
  if (value.op === 'add' && right.kind === 'literal') {
    const inner = toRelativeItem(left, type);
    return inner?.kind === 'relative' ? { ...inner, offset: inner.offset + Number(right.value) } : undefined;
  }
  if (value.op !== 'sub' || left.kind !== 'address' || right.kind !== 'address') return undefined;
  return { kind: 'relative', type, symbol: left.symbol, offset: left.offset - right.offset, base: right.symbol };
}

function toStaticItem(
  { report }: ElaborationContext,
  value: Expr,
  containingSymbol: Sym,
  position: Ast.SourcePosition,
): StaticItem {
  if (value.kind === 'literal' || value.kind === 'address') return value;
  const relative = isScalarInteger(value.type) ? toRelativeItem(value, value.type) : undefined;
  if (relative?.kind === 'relative' && relative.base === containingSymbol) return relative;
  const narrowed = value.kind === 'apply' && value.args.length === 1 && value.args[0].kind === 'address';
  if (relative !== undefined)
    report.error(position, `a relative offset must be measured from \`${containingSymbol.name}\`, which contains it`);
  else if (narrowed) report.error(position, `an address takes a whole word, not ${value.type.name}`);
  else report.error(position, 'this is not a constant: static data holds numbers, addresses and relative offsets');
  return literal(value.type, 0);
}

function elaborateClosureItems(
  context: ElaborationContext,
  item: Ast.StaticItemNode & { kind: 'closure' },
  containingSymbol: Sym,
): StaticItem[] {
  const { name } = item.info;
  const info = name.endsWith('_info') ? name : `${name}_info`;
  const values = item.payload.map((value) => new ExpressionElaborator(context).elaborateValue(value));
  checkPayloadLayout(context, info, 'static', values, item.payload, item.position, () => undefined);
  return [
    ...context.output.createStaticHeader(info),
    ...values.map((value) => toStaticItem(context, value, containingSymbol, item.position)),
  ];
}

export function elaborateStaticItems(
  context: ElaborationContext,
  items: readonly Ast.StaticItemNode[],
  containingSymbol: Sym,
): StaticItem[] {
  const { word } = context.output;
  const expressions = new ExpressionElaborator(context);
  return items.flatMap((item): StaticItem | StaticItem[] => {
    switch (item.kind) {
      case 'bytes':
        return { kind: 'bytes', bytes: item.bytes };
      case 'space': {
        const { bytes } = resolveType(item.type, word);
        return {
          kind: 'zeros',
          count: bytes * expressions.evaluateConstant(item.count, 'a length', limits.dataBytes / bytes),
        };
      }
      case 'value':
        return toStaticItem(
          context,
          expressions.elaborateCoerced(item.value, resolveType(item.type, word), 'this item'),
          containingSymbol,
          item.position,
        );
      default:
        return elaborateClosureItems(context, item, containingSymbol);
    }
  });
}

/** Zeros of this size in "data" go to "bss", which takes no space in the object. */
const MIN_ZEROED_BYTES = 2 ** 20;

function selectSection(section: DataSection, items: readonly StaticItem[]): DataSection {
  if (section === 'data' && getStaticItemsSize(items) >= MIN_ZEROED_BYTES && items.every(isZeroItem)) return 'bss';
  // The back ends emit other constants into ".rodata" too, so an address must not change its flags.
  if (typeof section !== 'string' && section.named === '.rodata') return selectSection('rodata', items);
  if (section !== 'rodata' && section !== 'cstring') return section;
  // The loader must be able to write an address, and the linker splits a mergeable string section at each zero byte.
  if (hasAddressItem(items)) return 'relrodata';
  const [first, second] = items;
  const isString = first?.kind === 'bytes' && second === undefined && first.bytes.indexOf(0) === first.bytes.length - 1;
  return isString && first.bytes.length > 0 ? section : 'rodata';
}

function checkRoots(
  { output, scope, report }: ElaborationContext,
  datum: DataDefinition,
  position: Ast.SourcePosition,
): void {
  const error = getRootsError(datum, output.word);
  if (error !== undefined) report.error(position, error);
  if (getRuntime(output.abi).collector?.tracesStaticRoots === false)
    report.error(position, "GHC's runtime has no static roots: store a stable pointer instead");
  for (const item of datum.items) {
    if (item.kind === 'address' && scope.globals.get(item.symbol.name)?.kind === 'code')
      report.error(position, `a root must point to a closure, but \`${item.symbol.name}\` is code`);
  }
}

export function elaborateData(context: ElaborationContext, data: Ast.DataDeclaration): void {
  const { output, report, verbatim } = context;
  const symbol = output.symbols.getSymbol(data.name);
  const items = elaborateStaticItems(context, data.items, symbol);
  const widestItemBytes = data.items.reduce(
    (maxBytes, item) => ('type' in item ? Math.max(maxBytes, resolveType(item.type, output.word).bytes) : maxBytes),
    output.word.bytes,
  );
  const naturalAlignment = Math.min(widestItemBytes, getRuntime(output.abi).maxDefaultAlignmentBytes);
  const align = data.align ?? (data.section === 'cstring' ? 1 : naturalAlignment);
  if (!Number.isInteger(Math.log2(align)) || align > 65536) {
    report.error(data.position, `an alignment must be a power of two up to 65536, not ${align}`);
  }
  if (getStaticItemsSize(items) > limits.dataBytes) {
    report.error(
      data.position,
      `\`${data.name}\` has more than ${formatCount(limits.dataBytes, 'byte')}, which is the limit`,
    );
  }
  const sectionError = getSectionError(data.section, items);
  if (sectionError !== undefined) report.error(data.position, sectionError);
  if (typeof data.section !== 'string' && !isSymbolName(data.section.named))
    report.error(data.position, `its section has no name: ${INVALID_SYMBOL_NAME_MESSAGE}`);
  const datum = { symbol, section: verbatim ? data.section : selectSection(data.section, items), align, items };
  if (data.roots) checkRoots(context, datum, data.position);
  output.data.push(data.roots ? { ...datum, roots: true } : datum);
}

/** Adds the unique closure of a shape without fields, or a static constructor application. */
export function addStaticClosure(
  context: ElaborationContext,
  owner: Ast.ShapeDeclaration | Ast.StaticClosureDeclaration,
  shape: Ast.ShapeDeclaration,
  payload: readonly StaticItem[],
): void {
  const { output } = context;
  // After the payload come the collector's link and, in a CAF, the words for its indirectee and its saved info pointer.
  const trailer: StaticItem = { kind: 'zeros', count: (shape.kind === 'thunk' ? 3 : 1) * output.word.bytes };
  const items = [...context.output.createStaticHeader(getEntryName(shape)), ...payload, trailer];
  output.data.push({
    symbol: output.symbols.getSymbol(getClosureName(owner)),
    section: 'data',
    align: output.word.bytes,
    items,
  });
}

export function elaborateStaticClosure(context: ElaborationContext, closure: Ast.StaticClosureDeclaration): void {
  const shape = findConstructor(context, closure.shape);
  if (shape === undefined) return;
  const { output } = context;
  const { fields } = computeClosureLayout(shape, output);
  const values = elaborateFieldValues(
    context,
    new ExpressionElaborator(context),
    shape,
    closure.fields,
    closure.shape.position,
  );
  const containingSymbol = output.symbols.getSymbol(getClosureName(closure));
  const payload = [...values.keys()]
    .sort((a, b) => fields[a].offset - fields[b].offset)
    .flatMap((index): StaticItem[] => {
      const { type } = fields[index];
      const padding = getSlotBytes(type, output.word) - type.bytes;
      const item = toStaticItem(context, values[index], containingSymbol, closure.fields[index].position);
      return padding === 0 ? [item] : [item, { kind: 'zeros', count: padding }];
    });
  addStaticClosure(context, closure, shape, payload);
}
