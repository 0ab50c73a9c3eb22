/** Hints for syntax errors that are caused by C syntax. */

/** `before` matches the statement on the current line up to the error, and `after` the text from the error on. */
type HintRule = readonly [before: RegExp, after: RegExp, hint: string];

const hintRules: readonly HintRule[] = [
  [/\b(while *\(.*\)|for *\(.*)\s*$|\b(do|break|continue)\s*$/, /^/, 'Cmm has no loops: use a label and `goto`'],
  [/[\w\]]\s*$/, /^([-+*/%&|^]=|<<=|>>=|\+\+|--)/, 'Cmm has no compound assignment: write `x = x + 1;`'],
  [/\breturn\s*$/, /^/, 'write `return (x);` or `return ();`'],
  [/^/, /^([WPFDL]_|I(8|16|32|64)|CInt|CLong)\b/, 'that type needs `#include "Cmm.h"`'],
  [
    /^/,
    /^(int|long|char|short|unsigned|float|double)\s/,
    'the types are `word`, `bits8` to `bits64`, `float32` and `float64`',
  ],
  [/^\s*(void|int|long)\s+$/, /^\w+\s*\(/, 'a procedure has no type before its name'],
  [/^/, /^'(\\?.)'/, 'there are no character literals: write the number'],
  [/^/, /^\?/, 'there is no conditional expression: use `if`'],
];

/** The length of the text on each side of an error that the rules are matched against. */
const MAX_CONTEXT_CHARACTERS = 200;

/** Returns a clause to append to the message, or the empty string. `reason` is the parse error at `offset`. */
export function getSyntaxHint(text: string, offset: number, reason: string): string {
  const before = /[^;{}\n]*$/.exec(text.slice(Math.max(0, offset - MAX_CONTEXT_CHARACTERS), offset))?.[0] ?? '';
  const after = text.slice(offset, offset + MAX_CONTEXT_CHARACTERS);
  const rule = hintRules.find(([start, rest]) => rest.test(after) && start.test(before));
  if (rule !== undefined) return `; ${rule[2]}`;
  const callee = after[0] === '(' && /[;)]/.test(reason) ? /([A-Za-z_][\w.$]*)\s*$/.exec(before)?.[1] : undefined;
  return callee === undefined
    ? ''
    : `; if \`${callee}\` is not a macro, call it in a statement: \`(r) = call ${callee}(...);\``;
}
