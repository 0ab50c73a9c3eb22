/**
 * Debugging information. Line numbers are LLVM metadata. LLVM does not model the Cmm stack, so unwind rules are
 * emitted as inline assembler directives, each of which also constrains Sp to its register at that point.
 */
import { type CodeDebugInfo, FOREIGN_CALL_NAME } from '../../cmm/debug/code-debug-info';
import { addUnwindRule, findFirstLine, getInitialDebugState, type UnwindRules } from '../../cmm/debug/debug-state';
import { buildDebugSections } from '../../cmm/debug/dwarf';
import { encodeFrameInstructions, hasUnwindTables } from '../../cmm/debug/frames';
import { DebugSection, getRelocationSize } from '../../cmm/debug/section';
import type { LineDirective, Proc, Stmt } from '../../cmm/ir/ir';
import { Sp } from '../../cmm/ir/registers';
import { getProcEntry } from '../../cmm/ir/traverse';
import type { FunctionEmitter } from './builder';
import { quoteString } from './syntax';
import type { ModuleEmitter } from './unit';

const getFileNode = (unit: ModuleEmitter, name: string): string =>
  unit.internMetadata(`!DIFile(filename: ${quoteString(name)}, directory: "")`);

const getCompileUnit = (unit: ModuleEmitter): string =>
  unit.internMetadata(
    `distinct !DICompileUnit(language: DW_LANG_Haskell, file: ${getFileNode(unit, unit.sourceFile)}, producer: "cmmc", emissionKind: FullDebug)`,
  );

function createSubprogram(unit: ModuleEmitter, name: string, first: LineDirective | undefined): string {
  const file = getFileNode(unit, first?.file ?? unit.sourceFile);
  const type = unit.internMetadata('!DISubroutineType(types: !{null})');
  const position = `file: ${file}, line: ${first?.line ?? 0}, scopeLine: ${first?.line ?? 0}`;
  return unit.internMetadata(
    `distinct !DISubprogram(name: ${quoteString(name)}, ${position}, type: ${type}, spFlags: DISPFlagDefinition, unit: ${getCompileUnit(unit)})`,
  );
}

/** Translates the `line` and `unwind` statements of one function, whose debug state must be explicit in every block. */
export class FunctionDebugEmitter {
  /** For the function's header: `section` before its alignment, `subprogram` at its end. */
  readonly section: string;
  readonly subprogram: string;
  private readonly firstLine: LineDirective | undefined;
  private rules: UnwindRules = new Map();

  constructor(
    private readonly b: FunctionEmitter,
    proc: Proc,
  ) {
    this.firstLine = findFirstLine(proc);
    const { name } = getProcEntry(proc).symbol;
    // In a shared section LLVM's lines would cover the info tables between functions too, which `describeTables`
    // describes.
    this.section = hasUnwindTables(b.unit.options.target) ? ` section ${quoteString(`.text..${name}`)}` : '';
    this.subprogram = createSubprogram(b.unit, name, this.firstLine);
  }

  startBlock(): void {
    this.rules = new Map();
    this.setLocation(this.firstLine);
  }

  /** Call before emitting `stmt`. `next` is the following statement, if any. */
  beginStatement(stmt: Stmt, next: Stmt | undefined): void {
    if (stmt.kind === 'line') this.setLocation(stmt);
    else if (stmt.kind === 'unwind') this.rules = addUnwindRule(this.rules, stmt);
    else return;
    // LLVM may move Sp early, so the rules are repeated for each line, where a debugger is likely to stop.
    if (next?.kind !== 'line' && next?.kind !== 'unwind') this.emitUnwindRules();
  }

  private setLocation(line: LineDirective | undefined): void {
    const { b } = this;
    const { unit } = b;
    const scope =
      line === undefined
        ? this.subprogram
        : unit.internMetadata(
            `!DILexicalBlockFile(scope: ${this.subprogram}, file: ${getFileNode(unit, line.file)}, discriminator: 0)`,
          );
    // LLVM's columns have 16 bits.
    const location = unit.internMetadata(
      `!DILocation(line: ${line?.line ?? 0}, column: ${Math.min(line?.column ?? 0, 0xffff)}, scope: ${scope})`,
    );
    b.location = `, !dbg ${location}`;
    if (!hasUnwindTables(unit.options.target)) return;
    // See Note [Foreign call frames]. The inlined frame has no line, so that no breakpoint stops inside it.
    b.callLocation = () => {
      const callee = createSubprogram(unit, FOREIGN_CALL_NAME, undefined);
      return `, !dbg ${unit.internMetadata(`!DILocation(line: 0, scope: ${callee}, inlinedAt: ${location})`)}`;
    };
  }

  private emitUnwindRules(): void {
    const { b } = this;
    const { target } = b.unit.options;
    if (this.rules.size === 0 || !hasUnwindTables(target)) return;
    // The comment makes each directive unique: LLVM would hoist identical ones out of their blocks, where they are
    // invalid.
    const directive = `.cfi_escape ${encodeFrameInstructions(target, this.rules).join(',')} /* ${b.createValueName()} */`;
    const spRegister = target.architecture === 'x86_64' ? 'rbp' : 'x20';
    const operand = `${b.variables.getLlvmType(Sp)} ${b.values[Sp]}`;
    b.emitInstruction(
      `call void asm sideeffect "${directive}", "{${spRegister}}"(${operand}) nounwind memory(inaccessiblemem: readwrite)`,
    );
  }
}

/**
 * LLVM assumes that its own DWARF starts at offset 0 of each section, so ours follows it, in subsection 1. A second
 * section of the same name would be valid ELF, but DWARF readers expect one of each in an object.
 *
 * GNU as rejects `.loc` directives unless the first section named `.debug_line` is empty. For it alone, our line table
 * goes in a second section, which the linker concatenates with the first.
 */
function pushDebugSection({ name }: DebugSection, { options }: ModuleEmitter): string[] {
  if (name !== '.debug_line' || !options.externalAssembler) return [`.pushsection ${name},1,"",@progbits`];
  return [`.pushsection ${name},"",@progbits`, '.popsection', `.pushsection ${name},"",@progbits,unique,1`];
}

/** `labelSuffix` distinguishes the labels of partitions that `llvm-link` joins into one assembly file. */
function formatDebugSection(section: DebugSection, unit: ModuleEmitter, labelSuffix: string): string[] {
  const label = ({ name }: DebugSection): string => JSON.stringify(`.Lcmmc${name}.${labelSuffix}`);
  const lines = [...pushDebugSection(section, unit), `.balign ${section.alignment}`, `${label(section)}:`];
  let written = 0;
  const writeUpTo = (end: number): void => {
    if (end > written) lines.push(`.byte ${section.bytes.slice(written, end).join(',')}`);
  };
  for (const [fieldOffset, { target, offset }] of section.relocations) {
    writeUpTo(fieldOffset);
    const name = target instanceof DebugSection ? label(target) : JSON.stringify(target.name);
    lines.push(`.${getRelocationSize(target)}byte ${name}+${offset}`);
    written = fieldOffset + getRelocationSize(target);
  }
  writeUpTo(section.bytes.length);
  return [...lines, '.popsection'];
}

/**
 * LLVM describes a function from its entry on, so the last byte of each table is described here: see Note [Before the
 * entry].
 */
function describeTables(procs: readonly Proc[], unit: ModuleEmitter): string[] {
  const described = procs
    .filter((proc) => getProcEntry(proc).table !== undefined)
    .map((proc): CodeDebugInfo => {
      const { symbol } = getProcEntry(proc);
      const { rules, line } = getInitialDebugState(proc.blocks[0].body);
      const lines = line === undefined ? [] : [{ offset: -1, line, isStatement: false }];
      // Under the procedure's own name, a breakpoint on the procedure would also land in the table.
      return {
        name: `<return to ${symbol.name}>`,
        symbol,
        start: -1,
        end: 0,
        lines,
        frames: [{ offset: -1, rules, stackDepth: 0 }],
        calls: [],
      };
    });
  if (described.length === 0) return [];
  const sections = buildDebugSections(described, unit.options.target);
  const targets = sections.flatMap(({ relocations }) => [...relocations.values()].map(({ target }) => target));
  const used = new Set(
    targets.flatMap((target) => (target instanceof DebugSection ? [] : [`ptr ${unit.referToSymbol(target)}`])),
  );
  return [
    ...sections
      .flatMap((section) => formatDebugSection(section, unit, described[0].symbol.name))
      .map((line) => `module asm ${quoteString(line)}`),
    `@llvm.compiler.used = appending global [${used.size} x ptr] [${[...used].join(', ')}], section "llvm.metadata"`,
  ];
}

export const debugModuleFlags: readonly string[] = [
  '!{i32 2, !"Debug Info Version", i32 3}',
  '!{i32 7, !"Dwarf Version", i32 4}',
];

/** The module-level debug definitions: the compile unit list and the descriptions of info tables. */
export const emitDebugFooter = (procs: readonly Proc[], unit: ModuleEmitter): string[] => [
  ...(hasUnwindTables(unit.options.target) ? describeTables(procs, unit) : []),
  `!llvm.dbg.cu = !{${getCompileUnit(unit)}}`,
];

/**
 * Moves every function of `linkedIr`, the output of `llvm-link`, to its first compile unit. An assembly file has only
 * one line table, which DWARF does not let several units share.
 */
export function mergeCompileUnits(linkedIr: string): string {
  const unitList = /^!llvm\.dbg\.cu = !\{(!\d+).*$/m;
  const firstUnit = unitList.exec(linkedIr)?.[1];
  return linkedIr
    .replace(unitList, `!llvm.dbg.cu = !{${firstUnit}}`)
    .replace(/^(!\d+ = distinct !DISubprogram\(.*, unit: )!\d+/gm, `$1${firstUnit}`);
}
