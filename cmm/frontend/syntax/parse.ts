import { type Either, left, right } from 'fp-ts/Either';
import { createInputError, type Diagnostic } from '../../diagnostic';
import type { Program, SourceText } from './ast';
import { parseAll } from './combinators';
import { topLevelDeclaration } from './declarations';
import { getSyntaxHint } from './hints';
import { limits } from './limits';
import { SourceLocator } from './locate';
import { findTokenEnd, type ParseError } from './scanner';

function describeToken(text: string, offset: number): string {
  if (offset >= text.length) return 'the file ends here';
  if (text[offset] === '#') return 'found a directive, and this text was not preprocessed';
  const token = text.slice(offset, Math.min(offset + 40, findTokenEnd(text, offset)));
  if (!/[\p{C}\ufffd]/u.test(token[0])) return `found \`${token}\``;
  return `found the character U+${token.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}`;
}

function toDiagnostic(text: string, locator: SourceLocator, { offset, reason }: ParseError): Diagnostic {
  if (!reason.startsWith('expected')) return createInputError(reason, locator.getSpan(offset));
  // A token that is missing at the end of a line is reported on that line, not at the next token.
  let before = offset;
  while (before > 0 && /\s/.test(text[before - 1])) before--;
  const missingAtEnd =
    offset >= text.length || (reason === 'expected `;`' && text.slice(before, offset).includes('\n'));
  const span = locator.getSpan(missingAtEnd ? Math.max(0, before - 1) : offset);
  return createInputError(`${reason}, but ${describeToken(text, offset)}${getSyntaxHint(text, offset, reason)}`, span);
}

export const createSourceSizeError = (name: string): Diagnostic =>
  createInputError(`${name} is larger than ${limits.sourceBytes / 2 ** 20} MB, which is the limit`);

/** Parses text that has no preprocessor directives but line markers. */
export function parseCmm(source: SourceText): Either<Diagnostic[], Program> {
  if (source.text.length > limits.sourceBytes) return left([createSourceSizeError(source.name)]);
  const { items, errors } = parseAll(topLevelDeclaration, source.text);
  if (errors.length === 0) return right({ source, declarations: items });
  const locator = new SourceLocator(source);
  return left(errors.map((error) => toDiagnostic(source.text, locator, error)));
}
