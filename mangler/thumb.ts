/*
 * Note [Thumb entries]
 *
 * The address of Thumb code is odd, and so is one past the end of the table before it. To keep info pointers the same
 * on every target, an entry with a table starts with one Arm instruction, which switches to the Thumb code behind it.
 */
import { type AssemblyLine, parseAssemblyLines, parseLeadingSymbol } from './lines';

/** The program counter reads as the current address plus 8, so this jumps to the next address with bit 0 set. */
const createThumbSwitch = (label: string): AssemblyLine[] =>
  parseAssemblyLines(`\tsub\tpc, pc, #3\n\t.code\t16\n\t.thumb_func\n${label}:`);

const BRANCH = /^\tb(?:eq|ne|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?(?:\.w)?\t/;

/** Position-independent code names its own exported symbols by such aliases. */
const resolveLocalAlias = (name: string): string => /^\.L(.*)\$local$/s.exec(name)?.[1] ?? name;

/** A direct jump skips the Arm instruction, which it could only reach through a veneer. */
function retargetBranch(line: AssemblyLine, bodies: ReadonlyMap<string, string>): AssemblyLine {
  const instruction = line.kind === 'other' ? BRANCH.exec(line.text)?.[0] : undefined;
  if (instruction === undefined) return line;
  const body = bodies.get(resolveLocalAlias(parseLeadingSymbol(line.text.slice(instruction.length))?.name ?? ''));
  return body === undefined ? line : { kind: 'other', text: instruction + body };
}

export function addArmEntryStubs(lines: readonly AssemblyLine[], entries: ReadonlySet<string>): AssemblyLine[] {
  const bodies = new Map<string, string>();
  const result: AssemblyLine[] = [];
  let pendingBodyLabel: string | undefined;
  for (const line of lines) {
    if (line.kind === 'label' && entries.has(line.name)) {
      pendingBodyLabel = `.Lthumb_body${bodies.size}`;
      bodies.set(line.name, pendingBodyLabel);
      const marker = result.findLastIndex(
        (candidate) => candidate.kind === 'directive' && candidate.name === '.thumb_func',
      );
      result.splice(marker, 1, ...parseAssemblyLines('\t.code\t32'));
    }
    result.push(line);
    if (pendingBodyLabel !== undefined && line.kind === 'directive' && line.name === '.fnstart') {
      result.push(...createThumbSwitch(pendingBodyLabel));
      pendingBodyLabel = undefined;
    }
  }
  return result.map((line) => retargetBranch(line, bodies));
}
