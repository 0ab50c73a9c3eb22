import { type Diagnostic, DiagnosticError } from '../../../cmm/diagnostic';
import { type Target, x86_64 } from '../../../cmm/target';
import { interpretModules, lowerText } from '../../harness/programs';
import { getWaySettings } from '../../harness/ways';

export const createSettings = (target: Target = x86_64) => getWaySettings({ mode: 'interpreter', target });

export const compileText = (text: string, settings = createSettings()) => lowerText('test.cmm', text, settings);

export async function interpretText(text: string, settings = createSettings()): Promise<string> {
  const { status, stdout, stderr } = await interpretModules([compileText(text, settings)], settings);
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  return stdout;
}

export async function collectDiagnostics(action: () => unknown): Promise<readonly Diagnostic[]> {
  try {
    await action();
    return [];
  } catch (error) {
    if (error instanceof DiagnosticError) return error.diagnostics;
    throw error;
  }
}

/** Each as `line:column: message`. */
export const collectErrors = async (text: string): Promise<string[]> =>
  (await collectDiagnostics(() => compileText(text))).map(
    ({ span, message }) => `${span?.line}:${span?.column}: ${message}`,
  );
