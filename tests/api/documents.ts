import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '../../support/files';

/** The fenced blocks of one language in a page of docs/, joined. */
export function readCodeBlocks(page: string, language: 'ts' | 'text'): string {
  const markdown = readFileSync(join(packageRoot, 'docs', page), 'utf8');
  return Array.from(markdown.matchAll(/^```(\w*)\n([\s\S]*?)^```$/gm), ([, name, code]) =>
    name === language ? code : '',
  ).join('');
}

/** The TypeScript of each is one program, which prints the page's `text` blocks. */
export const runnablePages = ['tutorial.md', 'api.md'];
