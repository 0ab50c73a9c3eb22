import { createDataSizeCheck } from '../check/data-size';
import type { ProcedureScope } from '../infer/scope';
import type * as Ast from '../syntax/ast';
import type { ElaboratedProc } from './builder';
import { type ElaborationContext, isExecutableData } from './context';
import { readInfoTableForm } from './info-table-forms';
import { elaborateProcedure, elaborateShape } from './procedures';
import { elaborateData, elaborateStaticClosure } from './statics';

function checkSymbolDeclarations(
  { scope, report }: ElaborationContext,
  { names, linkage, symbolKind }: Ast.SymbolsDeclaration,
): void {
  for (const { name, position } of names) {
    const global = scope.globals.get(name);
    if (global === undefined || (linkage !== 'imported' && global.kind === symbolKind)) continue;
    const declaredAs = linkage === 'imported' ? linkage : symbolKind;
    report.error(position, `\`${name}\` is declared as ${declaredAs}, but this module defines it as ${global.kind}`, {
      position: global.position,
      message: 'it is defined here',
    });
  }
}

/** Returns the procedures in the high IR, and adds the static data to `context.output`. */
export function elaborateModule(context: ElaborationContext, { declarations }: Ast.Program): ElaboratedProc[] {
  for (const declaration of declarations) {
    if (declaration.kind !== 'symbols') continue;
    checkSymbolDeclarations(context, declaration);
    context.output.symbols.declareSymbols(declaration);
  }
  for (const declaration of declarations) if (declaration.kind === 'procedure') readInfoTableForm(context, declaration);
  const checkDataSize = createDataSizeCheck(context.output.data, context.report);
  return declarations.flatMap((declaration) => {
    switch (declaration.kind) {
      case 'procedure':
        return elaborateProcedure(context, context.scope.procedureScopes.get(declaration) as ProcedureScope);
      case 'constructor':
      case 'function':
      case 'thunk':
        return elaborateShape(context, declaration);
      case 'data':
        elaborateData(
          context,
          isExecutableData(context, declaration) ? { ...declaration, section: { named: '.text' } } : declaration,
        );
        checkDataSize(declaration.position);
        return [];
      case 'closure':
        elaborateStaticClosure(context, declaration);
        return [];
      default:
        return [];
    }
  });
}
