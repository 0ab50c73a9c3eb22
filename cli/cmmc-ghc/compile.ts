/** Compiles one request from the adapter. */
import type { Abi } from '../../cmm/abi';
import type { Module } from '../../cmm/ir/ir';
import { compileModule } from '../../driver/compile';
import { type CompilerOptions, resolveSettings } from '../../driver/options';
import type { CompileContext, CompileSettings } from '../../driver/settings';
import { decodeModule } from '../../ghc/decode';
import { type GhcInstallation, readGhcAbi } from '../../ghc/installation';
import type { AdapterRequest, CompileRequest } from '../../ghc/request';
import { timeStage } from '../../support/timing';

/** If `savePage` is defined, the page of `cmmc explore` is generated and passed to it. */
export type RequestCompiler = (
  request: CompileRequest,
  context: CompileContext,
  savePage?: CompileContext['saveIntermediate'],
) => Promise<Uint8Array>;

async function loadRequestModule(
  { source, cmm, name }: AdapterRequest,
  settings: CompileSettings,
  context: CompileContext,
): Promise<Module> {
  if (source === undefined) return timeStage(context, 'decode', () => decodeModule(cmm, name, settings.abi));
  // Few builds have Cmm files, and the others should not pay for initialising the parser.
  const { loadModule } = await import('../../driver/source');
  return loadModule(source, { ...settings, includes: [], defines: [] }, context);
}

export function createRequestCompiler(installation: GhcInstallation, options: CompilerOptions): RequestCompiler {
  let baseAbi: Abi | undefined;

  function resolveRequestSettings({ level, flags }: AdapterRequest): CompileSettings {
    baseAbi ??= readGhcAbi(installation, false);
    const features = flags.filter((flag) => flag.startsWith('-m')).map((flag) => flag.slice(2));
    if (options.features !== undefined) features.push(options.features);
    return resolveSettings(
      {
        ...options,
        llvm: options.llvm || (!options.direct && flags.includes('-fllvm')),
        level,
        features: features.join() || undefined,
        pic: flags.includes('-fPIC'),
        splitSections: flags.includes('-split-sections'),
        debug: flags.includes('-g'),
        procAlignment:
          flags.find((flag) => flag.startsWith('-fproc-alignment='))?.split('=')[1] ?? options.procAlignment,
      },
      { ...baseAbi, profiling: flags.includes('-prof') },
    );
  }

  return async (request, context, savePage) => {
    const settings = resolveRequestSettings(request);
    const module = await loadRequestModule(request, settings, context);
    context.saveIntermediate?.('.cmm', (await import('../../cmm/ir/print')).printModule(module, settings.target));
    if (savePage !== undefined && request.stage === 'obj') {
      const { page, object } = await (await import('../../api/explore/explore')).exploreModule(
        request.name,
        module,
        settings,
        context,
      );
      savePage('.html', page);
      return object;
    }
    const skipVerification =
      request.source === undefined && !request.flags.includes('-dcmm-lint') && !settings.verifyEach;
    return compileModule(module, settings, { ...context, skipVerification }, request.stage);
  };
}
